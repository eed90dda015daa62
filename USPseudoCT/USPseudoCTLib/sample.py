"""The one-click sample: a simulated sweep of a kidney that lies apart from its CT, with masks and landmarks."""

from __future__ import annotations

from sonosynth.images.landmarks import Landmarks
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.sample import make_sample
from sonosynth.scene.case import ABDOMEN_WINDOW_HU
from sonosynth.scene.segmentations import add_segmentation_node
from sonosynth.scene.transforms import Node
from sonosynth.scene.volumes import add_volume_node, mark_synthetic, set_window
from USPseudoCTLib import views
from USPseudoCTLib.logic import Study
from USPseudoCTLib.point_lists import COLORS, add_point_list
from USPseudoCTLib.settings import CT, CT_LANDMARKS, CT_MASK, ROI, US, US_LANDMARKS, US_MASK


def load_sample(study: Study) -> None:
    sample = make_sample()
    for role in (US_LANDMARKS, CT_LANDMARKS, ROI):
        study.choose(role, None)
    for role, volume, name, window in (
        (US, sample.us, "Sample ultrasound", (0, 180)),
        (CT, sample.ct, "Sample CT", ABDOMEN_WINDOW_HU),
    ):
        node = add_volume_node(volume, name)
        mark_synthetic(node)
        set_window(node, *window)
        study.choose(role, node)
    study.choose(US_MASK, _add_outline(sample.us_mask, "Sample US mask", COLORS[US_LANDMARKS]))
    study.choose(CT_MASK, _add_outline(sample.ct_mask, "Sample CT mask", COLORS[CT_LANDMARKS]))
    add_point_list(study, US_LANDMARKS, Landmarks(sample.us_points_ras, tuple(sample.names)))
    add_point_list(study, CT_LANDMARKS, Landmarks(sample.ct_points_ras, tuple(sample.names)))
    study.set_settings(align=True, pairing="auto")
    views.show(study, "overlay", fit=True)
    views.go_to(sample.ct_points_ras[0])


def _add_outline(mask: Volume, name: str, color: tuple[float, float, float]) -> Node:
    layer = mask.with_array(mask.array.astype("uint8"))
    node = add_segmentation_node(Segmentation((layer,), (Segment("kidney", 1, color=color),)), name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)
    return node
