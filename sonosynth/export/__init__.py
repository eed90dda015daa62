"""Frames as files: pictures with labels and poses, clips, Slicer sequences and DICOM."""
