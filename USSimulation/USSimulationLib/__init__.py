"""The scene logic and the panel of the USSimulation module."""
