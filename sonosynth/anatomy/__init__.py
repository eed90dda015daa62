"""Tissues, segment names, filling in what labels lack, and the phantom."""
