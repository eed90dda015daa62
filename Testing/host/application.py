"""Adds to slicer-core what the desktop application would: a scene, logics, `qt`, `ctk` and scripted modules."""

import importlib.util
import os
import sys
import tempfile
import types
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtUiTools, QtWidgets

from host import pythonqt, sample_data, scripted_module, widgets

CHECKOUT = Path(__file__).resolve().parents[2]
VIEW_PIXELS = (640, 480)

_LOGICS = {
    "Colors": slicer.vtkMRMLColorLogic,
    "Cameras": slicer.vtkSlicerCamerasModuleLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
    "Transforms": slicer.vtkSlicerTransformLogic,
    "Sequences": slicer.vtkSlicerSequencesLogic,
    "Models": slicer.vtkSlicerModelsLogic,
}
_SLICE_VIEWS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


class _UiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        stand_ins = {widget.__name__: widget for widget in widgets.CTK_WIDGETS + widgets.MRML_WIDGETS}
        if class_name not in stand_ins:
            if class_name not in self.availableWidgets():  # Qt would quietly use the base class
                raise NotImplementedError(f"the test host has no stand-in for {class_name}")
            return super().createWidget(class_name, parent, name)
        widget = stand_ins[class_name](parent)
        widget.setObjectName(name)
        return widget

    def load(self, file):
        root = super().load(file)
        for widget in [root, *root.findChildren(QtWidgets.QWidget)]:
            for name in map(QtCore.QByteArray.toStdString, widget.dynamicPropertyNames()):
                if not name.startswith("_"):  # Qt would quietly keep a misspelt property as a new one
                    raise AttributeError(f"{widget.objectName()} has no property {name!r}")
        return root


class ModuleWidget(widgets.qMRMLWidget):
    """qSlicerScriptedLoadableModuleWidget: the Qt widget that holds a module's Python widget."""

    _is_entered = False
    isEntered = QtCore.Property(bool, lambda self: self._is_entered)

    def self(self):
        return self._scripted

    def enter(self):
        self._is_entered = True
        self._scripted.enter()

    def exit(self):
        self._is_entered = False
        self._scripted.exit()


class Module:
    """qSlicerScriptedLoadableModule: loads a module file, and makes its widget when first asked."""

    __slots__ = (
        *("acknowledgementText", "categories", "contributors", "dependencies", "helpText", "name", "path", "title"),
        *("_instance", "_python_module", "_widget"),
    )

    def __init__(self, path):
        self.name, self.path, self._widget = path.stem, str(path), None
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        specification = importlib.util.spec_from_file_location(self.name, path)
        self._python_module = sys.modules[self.name] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(self._python_module)
        self._instance = getattr(self._python_module, self.name)(self)

    def widgetRepresentation(self):
        if self._widget is None:
            holder = ModuleWidget()
            QtWidgets.QVBoxLayout(holder)
            self._widget = pythonqt.from_qt(holder)
            holder._scripted = getattr(self._python_module, self.name + "Widget")(self._widget)
            holder._scripted.setup()
            holder.setMRMLScene(slicer.mrmlScene)
        return self._widget

    def _unload(self):
        if self._widget is not None:
            self._widget.self().cleanup()
            holder = pythonqt.to_qt(self._widget)
            for selector in holder.findChildren(widgets.qMRMLNodeComboBox):
                selector.blockSignals(True)
                selector.setMRMLScene(None)
            holder.close()


class Application:
    """`slicer.app`. Members in snake_case are the host's own, for tests."""

    def __init__(self):
        self._qt = QtWidgets.QApplication(["host"])
        self._modules = {}
        self._slots = {"startupCompleted()": []}
        self._startup_observers = []
        self._cache_folder = tempfile.TemporaryDirectory()
        self._logic = slicer.vtkSlicerApplicationLogic()
        self._start_scene()
        self._start_view_logics()

    @property
    def temporaryPath(self):
        return self._cache_folder.name

    def applicationLogic(self):
        return self._logic

    def commandOptions(self):
        return types.SimpleNamespace()

    def exit(self, status):
        self.exit_status = status

    def processEvents(self):
        self._qt.processEvents()

    def pauseRender(self):
        """The host's views draw only when asked for a picture."""

    def resumeRender(self):
        """As pauseRender."""

    def connect(self, signature, slot):
        self._slots[signature].append(slot)

    def moduleManager(self):
        return types.SimpleNamespace(module=self._modules.get)

    def load_module(self, name, folder=None):
        """Load a scripted module from the checkout or another folder, as Slicer does at start-up."""
        module = self._modules[name] = Module(Path(folder or CHECKOUT / name) / f"{name}.py")
        setattr(slicer.modules, name.lower(), module)
        for needed in module.dependencies:
            if not hasattr(slicer.modules, needed.lower()):
                self.load_module(needed, folder)
        return module

    def complete_startup(self):
        """The observers that modules add now would last as long as Slicer, so unloading removes them."""
        first = slicer.mrmlScene.AddObserver("UserEvent", lambda *_: None)
        for slot in self._slots["startupCompleted()"]:
            slot()
        self._startup_observers += range(first, slicer.mrmlScene.AddObserver("UserEvent", lambda *_: None) + 1)

    def unload_modules(self):
        self._slots["startupCompleted()"].clear()
        slicer.modules.sampleDataSources.clear()
        while self._startup_observers:
            slicer.mrmlScene.RemoveObserver(self._startup_observers.pop())
        while self._modules:
            name = next(iter(self._modules))  # a module goes before those it depends on
            self._modules.pop(name)._unload()
            delattr(slicer.modules, name.lower())

    def close_scene(self):
        slicer.mrmlScene.Clear(False)
        self._reset_slice_views()

    def _start_scene(self):
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()  # reading an .mrb needs both
        cache.SetRemoteCacheDirectory(self._cache_folder.name)
        data_io.SetCacheManager(cache)
        scene.SetCacheManager(cache)
        scene.SetDataIOManager(data_io)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
        self._logic.SetMRMLScene(scene)
        slicer.modules = types.SimpleNamespace()
        for name, logic_class in _LOGICS.items():
            logic = self._attached(logic_class())
            self._logic.SetModuleLogic(name, logic)
            setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
        slicer.modules.sequences.showSequenceBrowser = lambda _browser: False  # as when there is no toolbar
        slicer.modules.sampledata, slicer.modules.sampleDataSources = sample_data, {}
        label_colors = slicer.vtkMRMLColorTableNode()  # slicer-core lacks the colour files
        label_colors.SetTypeToRandom()
        label_colors.SetSingletonTag("FileGenericColors.txt")
        label_colors.SetSaveWithScene(False)
        scene.AddNode(label_colors)

    def _attached(self, logic):
        logic.SetMRMLApplicationLogic(self._logic)
        logic.SetMRMLScene(slicer.mrmlScene)
        return logic

    def _start_view_logics(self):
        self._logic.SetSliceLogics(vtk.vtkCollection())
        for name, orientation in _SLICE_VIEWS.items():
            logic = self._attached(slicer.vtkMRMLSliceLogic())
            logic.AddSliceNode(name).SetDefaultOrientation(orientation)
            self._logic.GetSliceLogics().AddItem(logic)
        self._reset_slice_views()
        self._view_logic = self._attached(slicer.vtkMRMLViewLogic())
        self._view_logic.AddViewNode("1")

    def _reset_slice_views(self):
        for logic in self._logic.GetSliceLogics():
            logic.GetSliceNode().SetOrientationToDefault()  # a new slice node shows the patient mirrored
            logic.ResizeSliceNode(*VIEW_PIXELS)


def _register(name, **members):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members)
    return module


def start():
    """Make `slicer`, `qt` and `ctk` look as they do inside Slicer. Once is enough for a process."""
    if hasattr(slicer, "app"):
        return slicer.app
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if sys.platform == "linux":  # or VTK first tries the X server, and warns when there is none
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    # slicer-core spills slicer.util into slicer; the application does not.
    for name in [name for name, member in vars(slicer.util).items() if isinstance(member, types.FunctionType)]:
        vars(slicer).pop(name, None)
    _register("qt", __getattr__=pythonqt.class_named, QUiLoader=pythonqt.proxy_class(_UiLoader))
    _register("ctk", **{widget.__name__: pythonqt.proxy_class(widget) for widget in widgets.CTK_WIDGETS})
    vars(slicer).update({widget.__name__: pythonqt.proxy_class(widget) for widget in widgets.MRML_WIDGETS})
    slicer.qSlicerScriptedLoadableModuleWidget = pythonqt.proxy_class(ModuleWidget)
    slicer.qSlicerScriptedLoadableModule = Module
    slicer.i18n = _register("slicer.i18n", tr=lambda text: text, translate=lambda _context, text: text)
    slicer.ScriptedLoadableModule = sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
    sys.modules["SampleData"] = sample_data
    slicer.selfTests = {}
    slicer.app = Application()
    return slicer.app
