"""Observers that follow a changing choice of nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from sonosynth.scene.transforms import Node


class Observer:
    """Calls one function, without arguments, on some events of the nodes that it is watching."""

    def __init__(self, events: Iterable[int | str], callback: Callable[[], None]) -> None:
        self._events, self._callback = tuple(events), callback
        self._tags: dict[Node, list[int]] = {}

    def watch(self, *nodes: Node | None) -> None:
        """Watch these nodes and no others. With none, stop."""
        for node in self._tags.keys() - nodes:
            for tag in self._tags.pop(node):
                node.RemoveObserver(tag)
        for node in nodes:
            if node is not None and node not in self._tags:
                self._tags[node] = [node.AddObserver(event, self._notify) for event in self._events]

    def _notify(self, _caller: Node, _event: str) -> None:
        self._callback()
