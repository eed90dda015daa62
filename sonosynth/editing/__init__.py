"""Lesions, breathing and probe pressure."""
