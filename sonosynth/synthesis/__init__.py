"""The networks that paint and refine images, and their weights."""
