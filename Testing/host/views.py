"""Off-screen slice and 3D views, drawn by Slicer's own displayable managers."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from host.application import VIEW_PIXELS


class _View:
    def __init__(self, view_node, factory_class, manager_names):
        self.node = view_node
        self.renderer = vtk.vtkRenderer()
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetSize(*VIEW_PIXELS)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self.renderer)
        self._interactor = vtk.vtkRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.UpdateSize(*VIEW_PIXELS)
        factory = factory_class.GetInstance()
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in manager_names:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, self.renderer)
        self._managers.SetMRMLDisplayableNode(view_node)

    def picture(self):
        """What the user sees: rows from the top, RGB."""
        self._window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self._window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        return vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars()).reshape(*VIEW_PIXELS[::-1], 3)[::-1].copy()

    def _listen_to_mouse(self, style):
        self._style = style
        style.SetDisplayableManagers(self._managers)
        style.SetInteractor(self._interactor)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())

    def click(self, point_ras):
        self.drag(point_ras, point_ras, steps=0)

    def drag(self, from_ras, to_ras, steps=5, meanwhile=lambda: None):
        """Press the left button where one point is drawn, and release it where the other is."""
        self._window.Render()
        path = np.linspace(self.pixel_of(from_ras), self.pixel_of(to_ras), steps + 1)
        self._mouse("MouseMoveEvent", path[0])
        self._mouse("LeftButtonPressEvent", path[0])
        for pixel in path[1:]:
            self._mouse("MouseMoveEvent", pixel)
            meanwhile()
        self._mouse("LeftButtonReleaseEvent", path[-1])

    def _mouse(self, event, pixel):
        self._interactor.SetEventInformation(*np.rint(pixel).astype(int).tolist())
        self._interactor.InvokeEvent(event)
        slicer.app.processEvents()

    def close(self):
        self._managers.SetMRMLDisplayableNode(None)
        self._window.Finalize()


class SliceView(_View):
    def __init__(self, name):
        self._logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(name)
        managers = (
            "vtkMRMLSegmentationsDisplayableManager2D",
            "vtkMRMLMarkupsDisplayableManager",
            "vtkMRMLModelSliceDisplayableManager",
        )
        super().__init__(self._logic.GetSliceNode(), slicer.vtkMRMLSliceViewDisplayableManagerFactory, managers)
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self._layers = vtk.vtkActor2D()
        self._layers.SetMapper(vtk.vtkImageMapper())
        self._layers.GetMapper().SetColorWindow(255)
        self._layers.GetMapper().SetColorLevel(127.5)
        self._layers.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self._layers)
        style = slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(self._logic)
        self._listen_to_mouse(style)

    def pixel_of(self, point_ras):
        """Where a point is drawn: x from the left, y from the bottom."""
        return np.linalg.solve(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()), [*point_ras, 1])[:2]

    def picture(self):
        layers = self._logic.GetImageDataConnection()
        self._layers.GetMapper().SetInputConnection(layers)
        self._layers.SetVisibility(layers is not None)
        return super().picture()


class ThreeDView(_View):
    def __init__(self):
        managers = (
            "vtkMRMLCameraDisplayableManager",
            "vtkMRMLViewDisplayableManager",
            "vtkMRMLModelDisplayableManager",
            "vtkMRMLSegmentationsDisplayableManager3D",
            "vtkMRMLMarkupsDisplayableManager",
            "vtkMRMLLinearTransformsDisplayableManager",
        )
        view_node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLViewNode")
        super().__init__(view_node, slicer.vtkMRMLThreeDViewDisplayableManagerFactory, managers)
        self._listen_to_mouse(slicer.vtkMRMLThreeDViewInteractorStyle())

    def pixel_of(self, point_ras):
        """Where a point is drawn: x from the left, y from the bottom."""
        self.renderer.SetWorldPoint(*point_ras, 1)
        self.renderer.WorldToDisplay()
        return np.array(self.renderer.GetDisplayPoint()[:2])
