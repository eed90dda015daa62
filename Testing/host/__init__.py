"""Runs the Slicer modules without the desktop application: real MRML and views, imitated Qt bindings."""
