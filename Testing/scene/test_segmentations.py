import re
from dataclasses import replace

import numpy as np
import pytest
import slicer
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from host import cases, user
from host.application import CHECKOUT
from sonosynth.editing.grids import edited
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.scene.segmentations import ID_TAG, STORED_TAGS, SegmentationMirror


def test_every_tag_of_the_library_is_carried_through_the_scene():
    sources = "".join(path.read_text(encoding="utf-8") for path in (CHECKOUT / "sonosynth").rglob("*.py"))
    assert set(re.findall(r'^\w+_TAG = "(.+)"', sources, re.MULTILINE)) == {*STORED_TAGS, ID_TAG}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    degrees=st.tuples(*[st.floats(-180, 180)] * 3),
    spacing_mm=st.tuples(*[st.sampled_from([-2.0, 0.5, 1.0, 3.0])] * 3),
    start=st.tuples(*[st.integers(-20, 20)] * 3),
)
def test_a_voxel_is_read_where_slicer_has_it(degrees, spacing_mm, start):
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing_mm
    ijk_to_ras[:3, 3] = 5, -7, 11
    array = np.zeros((3, 4, 5), np.uint16)
    array[2, 1, 4] = 300
    node = cases.add_labels(Segmentation((Volume(array, ijk_to_ras),), (Segment("liver", 300),)))
    node.GetSegmentation().GetLayerDataObject(0).SetExtent(*np.c_[start, np.add(start, (4, 3, 2))].ravel().tolist())

    read = SegmentationMirror(node).read()

    expected = (ijk_to_ras @ [*np.add(start, (4, 1, 2)), 1])[:3]
    assert read.mask(read.segments[0]).points_ras()[0] == pytest.approx(expected, abs=1e-6)
    assert np.frombuffer(cases.voxels_by_name(node)["liver"]) == pytest.approx(expected, abs=1e-3)
    slicer.mrmlScene.RemoveNode(node)


def test_only_a_painted_layer_is_read_again_and_earlier_reads_never_change():
    block = cases.block_labels()
    (layer,) = block.layers
    bone = layer.with_array((layer.array == 3).astype(np.uint8))
    node = cases.add_labels(Segmentation((layer, bone), (*block.segments, Segment("rib", 1, layer=1))))
    mirror = SegmentationMirror(node)
    first = mirror.read()
    node.GetSegmentation().GetNthSegment(0).SetName("trunk")
    assert [a.array is b.array for a, b in zip(first.layers, mirror.read().layers, strict=True)] == [True, True]

    user.paint(node, "liver", (0, -40, 0), 12)
    second = mirror.read()
    assert second.layers[0].array is not first.layers[0].array
    assert np.array_equal(first.layers[0].array, layer.array)
    assert (second.layers[0].array == 2).sum() == (layer.array == 2).sum() + 4**3


def test_writing_keeps_ids_foreign_tags_and_the_arrays_that_the_library_made():
    node = cases.add_labels(cases.block_labels())
    segmentation, mirror = node.GetSegmentation(), SegmentationMirror(node)
    segmentation.GetNthSegment(1).SetTag("Reviewed", "yes")
    ids, before = segmentation.GetSegmentIDs(), mirror.read()
    (layer,) = before.layers
    without_spleen = layer.with_array(np.where(layer.array == 3, 1, layer.array).astype(np.uint8))

    mirror.write(replace(before, layers=(without_spleen,), segments=before.segments[:2] + before.segments[3:]))
    assert segmentation.GetSegmentIDs() == ids[:2] + ids[3:]
    assert mirror.read().layers[0].array is without_spleen.array

    mirror.write(before)
    assert segmentation.GetSegmentIDs() == ids
    assert segmentation.GetNthSegment(1).HasTag("Reviewed")
    assert not segmentation.GetNthSegment(1).HasTag(ID_TAG)
    assert np.array_equal(slicer.util.arrayFromSegmentInternalBinaryLabelmap(node, ids[2]), layer.array)


def test_only_the_surfaces_of_reshaped_segments_are_made_again():
    node = cases.add_labels(cases.block_labels())
    node.CreateClosedSurfaceRepresentation()
    mirror, ids = SegmentationMirror(node), node.GetSegmentation().GetSegmentIDs()
    before, surfaces = mirror.read(), [node.GetClosedSurfaceInternalRepresentation(name) for name in ids]
    values = before.layers[0].array.copy()
    values[20:][values[20:] == 3] = 1

    mirror.write(replace(before, layers=(before.layers[0].with_array(values),)))

    now = [node.GetClosedSurfaceInternalRepresentation(name) for name in ids]
    assert [new is old for new, old in zip(now, surfaces, strict=True)] == [False, True, False, True]
    assert now[2].GetBounds()[5] < 2 < 20 < surfaces[2].GetBounds()[5]


def test_a_small_edit_and_its_undoing_are_written_into_the_same_label_map():
    node = cases.add_labels(cases.block_labels())
    mirror, segmentation = SegmentationMirror(node), node.GetSegmentation()
    before, image, heard = mirror.read(), segmentation.GetLayerDataObject(0), []
    (layer,) = before.layers
    part = layer.crop((slice(2, 5), slice(3, 9), slice(4, 8)))
    after = replace(before, layers=(edited(layer, part.with_array(np.full_like(part.array, 3))),))
    node.AddObserver(segmentation.RepresentationModified, lambda *_: heard.append("redraw"))

    for state in (after, before):
        heard.clear()
        mirror.write(state)
        assert heard
        assert segmentation.GetLayerDataObject(0) is image
        assert mirror.read().layers[0].array is state.layers[0].array
        assert np.array_equal(SegmentationMirror(node).read().layers[0].array, state.layers[0].array)
    assert not np.array_equal(after.layers[0].array, layer.array)
