"""The `paper` presets: the Stage I networks at their published size, which take the 16 classes."""
