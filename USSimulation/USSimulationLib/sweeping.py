"""A 3D ultrasound volume, swept from where the probe is."""

from __future__ import annotations

from sonosynth.images.volume import Volume
from sonosynth.scene.transforms import Node
from sonosynth.scene.volumes import add_volume_node, show_in_slice_views
from USSimulationLib.display import prepare_picture
from USSimulationLib.logic import LiveScan


def add_sweep(scan: LiveScan) -> Node:
    """A new volume at its place in the world, shown in the slice views that do not follow the scan."""
    volume = scan.ready_scanner().sweep(scan.shown_pose())
    node = add_volume_node(Volume(volume.array, scan.case.to_world @ volume.ijk_to_ras), "Ultrasound sweep")
    prepare_picture(node)
    show_in_slice_views(node, fit_to=node)
    return node
