"""Volumes, segmentations and poses; reading and writing."""
