"""The sonosynth command."""
