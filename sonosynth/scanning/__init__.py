"""The simulator, its frames and its views."""
