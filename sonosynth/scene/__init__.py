"""What the Slicer modules share."""
