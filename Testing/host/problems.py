"""Collects the failures that never reach a caller."""

import sys
import traceback

import vtk

# Slicer logs this whenever it reads a scene that has an oblique slice view, and restores that view all the same.
_SLICERS_OWN = "invalid orientation preset name: Reformat"


class Problems:
    """While entered: exceptions in Qt slots and VTK observers, and VTK's errors and warnings."""

    def __enter__(self):
        self._exceptions = []
        self._hook, self._window = sys.excepthook, vtk.vtkOutputWindow.GetInstance()
        sys.excepthook = lambda _kind, error, _trace: self._exceptions.append(error)
        vtk.vtkOutputWindow.SetInstance(vtk.vtkStringOutputWindow())
        return self

    def __exit__(self, *_exception):
        sys.excepthook = self._hook
        vtk.vtkOutputWindow.SetInstance(self._window)

    def take(self):
        """The problems so far, as text. A test that expects one takes it; any that are left fail the test."""
        found = ["".join(traceback.format_exception(error)) for error in self._exceptions]
        messages = vtk.vtkOutputWindow.GetInstance().GetOutput().split("\n\n")
        self._exceptions.clear()
        vtk.vtkOutputWindow.SetInstance(vtk.vtkStringOutputWindow())
        return found + [
            text for text in messages if ("ERROR" in text or "Warning" in text) and _SLICERS_OWN not in text
        ]
