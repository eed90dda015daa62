"""Landmark registration, pair preparation and pseudo-CT."""
