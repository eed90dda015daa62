"""The scene logic and the panel of the USLesionEditor module."""
