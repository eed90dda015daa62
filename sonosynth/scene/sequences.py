"""Sequences, and the browsers that play them."""

from __future__ import annotations

from collections.abc import Sequence

import slicer

from sonosynth.scene.transforms import Node


def new_sequence(name: str, index_name: str, index_unit: str) -> Node:
    """An empty sequence, kept out of the scene until it is complete."""
    sequence = slicer.vtkMRMLSequenceNode()
    sequence.SetName(name)
    sequence.SetIndexName(index_name)
    sequence.SetIndexUnit(index_unit)
    return sequence


def add_browser(sequences: Sequence[Node], items_per_second: float, *, shared: bool = False) -> Node:
    """Add the sequences to the scene with their proxy nodes, and a browser for them to Slicer's sequence toolbar.

    With `shared`, a proxy holds the item itself, so edits to it are kept. Otherwise Slicer copies the item at each
    step, which takes about a second for a segmentation.
    """
    for sequence in sequences:
        sequence.SetName(slicer.mrmlScene.GenerateUniqueName(sequence.GetName()))
        slicer.mrmlScene.AddNode(sequence)
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", sequences[0].GetName())
    browser.SetPlaybackRateFps(items_per_second)
    with slicer.util.NodeModify(browser):
        for sequence in sequences:
            browser.AddSynchronizedSequenceNodeID(sequence.GetID())
            browser.SetSaveChanges(sequence, shared)
        browser.SetSelectedItemNumber(0)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    slicer.modules.sequences.showSequenceBrowser(browser)
    return browser
