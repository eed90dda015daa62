"""What a module keeps in the scene: references to nodes, and its settings as versioned JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.scene.transforms import Node

_NODE_CLASS = "vtkMRMLScriptedModuleNode"
_SETTINGS = "Settings"


def find_parameter_node(module_name: str) -> Node | None:
    return slicer.mrmlScene.GetSingletonNode(module_name, _NODE_CLASS)


def remove_with_displays(node: Node) -> None:
    """The scene itself leaves a removed node's display nodes behind."""
    for part in [node, *map(node.GetNthDisplayNode, range(node.GetNumberOfDisplayNodes()))]:
        if part is not None and slicer.mrmlScene.IsNodePresent(part):
            slicer.mrmlScene.RemoveNode(part)


def lasting_path(path: str | Path | None) -> str:
    """A child process, or a later session, has another working folder."""
    return str(Path(path).expanduser().absolute()) if path else ""


class Parameters[Settings]:
    """A module's singleton parameter node. Closing the scene empties that node, and loading one fills it again."""

    def __init__(self, module_name: str, settings_class: Callable[..., Settings], version: int) -> None:
        self._module_name, self._settings_class, self._version = module_name, settings_class, version

    @property
    def node(self) -> Node:
        node = find_parameter_node(self._module_name)
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self._module_name)
            node.SetName(self._module_name)
            node.SetAttribute("ModuleName", self._module_name)
            node = slicer.mrmlScene.AddNode(node)
        return node

    def get(self, role: str) -> Node | None:
        return self.node.GetNodeReference(role)

    def __getitem__(self, role: str) -> Node:
        """The node of a role that is known to have one."""
        if (node := self.get(role)) is None:
            raise KeyError(role)
        return node

    def set(self, role: str, node: Node | None) -> None:
        self.node.SetNodeReferenceID(role, None if node is None else node.GetID())

    def get_or_add(self, role: str, class_name: str, name: str, prepare: Callable[[Node], None]) -> Node:
        """The node in this role. If there is none, or the user has deleted it, a new one is added and prepared."""
        node = self.get(role)
        if node is None:
            node = slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))
            prepare(node)
            self.set(role, node)
        return node

    def read(self) -> Settings:
        text = self.node.GetParameter(_SETTINGS)
        if not text:
            return self._settings_class()
        try:
            fields = json.loads(text)
            if fields.pop("version") == self._version:
                return self._settings_class(**{name: _hashable(value) for name, value in fields.items()})
            message = _("The scene's {module} settings come from another version of SonoSynth.")
        except (ValueError, KeyError, TypeError, AttributeError):
            message = _("The scene's {module} settings are damaged.")
        raise InputError(" ".join([message.format(module=self._module_name), _("The defaults are used: check them.")]))

    def write(self, settings: Any) -> None:
        self.node.SetParameter(_SETTINGS, json.dumps({"version": self._version, **asdict(settings)}))


def _hashable(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value
