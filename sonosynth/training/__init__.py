"""Data sets, and the one loop that trains every network."""
