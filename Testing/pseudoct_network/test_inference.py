"""The shipped model, on a phantom that it was not trained on."""

from dataclasses import replace

import numpy as np
import pytest

from sonosynth.cli.main import main
from sonosynth.errors import InputError
from sonosynth.evaluation.pseudoct_scores import baselines, compare
from sonosynth.images.reading import open_volume, read_volume
from sonosynth.images.resampling import resample_linear, resample_nearest
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_volume
from sonosynth.pseudoct.cropping import mask_box
from sonosynth.pseudoct.inference import pseudo_ct
from sonosynth.pseudoct.model_description import describe_model
from sonosynth.pseudoct.resizing import resize, shape_at


@pytest.fixture(scope="module")
def a_result(a_sweep, a_kidney_mask, the_model):
    return pseudo_ct(a_sweep, the_model, a_kidney_mask)


def departure_hu(result, wanted, mask):
    """The RMS difference in the kidney."""
    found = resample_nearest(result, wanted, -1000).array
    both = mask.array & (found > -1000) & (wanted.array > -1000)
    assert both.sum() > 0.95 * (mask.array & (wanted.array > -1000)).sum()
    return np.sqrt(np.mean((found[both].astype(float) - wanted.array[both]) ** 2))


def test_it_beats_every_voxelwise_mapping_by_a_decibel(a_result, a_sweep, sample_case):
    ct = resample_linear(sample_case.ct, a_sweep, -1000)
    assert compare(a_result, ct)["psnr_db"] > max(baselines(a_sweep, ct, a_result.array > -1000).values()) + 1


def test_the_result_is_on_the_input_s_grid_with_air_outside_the_fan_and_the_margin(a_result, a_sweep, a_kidney_mask):
    made = np.zeros(a_sweep.array.shape, bool)
    made[mask_box(a_sweep, a_kidney_mask, round(describe_model().margin_mm / 1.2))] = True
    assert np.array_equal(a_result.ijk_to_ras, a_sweep.ijk_to_ras)
    assert np.array_equal(a_result.array > -1000, made & (a_sweep.array > 0))
    assert a_result.array.min() == -1000


def test_a_crop_and_the_whole_fan_show_the_same_kidney(a_result, a_sweep, a_kidney_mask, the_model):
    crop = a_sweep.crop(mask_box(a_sweep, a_kidney_mask, 6))
    assert departure_hu(pseudo_ct(crop, the_model), a_result, a_kidney_mask) < 1
    whole = pseudo_ct(a_sweep, the_model)
    assert departure_hu(whole, a_result, a_kidney_mask) < 30
    assert (whole.array[a_sweep.array == 0] == -1000).all()
    assert (whole.array[a_sweep.array > 0] > -1000).mean() > 0.999  # the fan's sharpest edges pass for captions


def test_another_voxel_order_and_range_of_greys_change_nothing(a_result, a_sweep, a_kidney_mask, the_model):
    matrix = a_sweep.ijk_to_ras[:, [2, 0, 1, 3]]
    matrix[:, 3] += matrix[:, 2] * (a_sweep.array.shape[1] - 1)
    matrix[:, 2] *= -1
    turned = Volume(a_sweep.array.transpose(1, 2, 0)[::-1] / np.float32(255), matrix)
    assert departure_hu(pseudo_ct(turned, the_model, a_kidney_mask), a_result, a_kidney_mask) < 1


@pytest.mark.parametrize("spacing_mm", [(0.7, 0.5, 0.9), 1.8])
def test_another_spacing_shows_the_same_kidney(a_result, a_sweep, a_kidney_mask, the_model, spacing_mm):
    crop = a_sweep.crop(mask_box(a_sweep, a_kidney_mask, 15))
    other = resize(crop, shape_at(crop, spacing_mm))
    assert departure_hu(pseudo_ct(other, the_model, a_kidney_mask, depth_axis="+j"), a_result, a_kidney_mask) < 20


def test_a_model_that_resizes_asks_for_an_roi_in_place_of_a_whole_fan(a_sweep, a_kidney_mask, the_model):
    description = replace(the_model.description, shape_kji=(32, 32, 64), crops_mm=((100, 55, 55), (140, 90, 90)))
    model = replace(the_model, description=description)
    with pytest.raises(InputError, match="give a mask or an ROI"):
        pseudo_ct(a_sweep, model)
    assert pseudo_ct(a_sweep, model, a_kidney_mask).array.max() > 0


def test_a_spacing_in_metres_is_refused(a_sweep, the_model):
    with pytest.raises(InputError, match="spacing"):
        pseudo_ct(Volume(a_sweep.array, np.diag([0.001, 0.001, 0.001, 1])), the_model)


def test_the_command_says_what_the_model_has_seen_in_the_name_and_the_header(
    a_result, a_sweep, a_kidney_mask, tmp_path, capsys
):
    us, mask = tmp_path / "scan.nii.gz", tmp_path / "mask.nrrd"
    write_volume(a_sweep, us)
    write_volume(a_kidney_mask, mask)
    assert main(["pseudo-ct", str(us), "--mask", str(mask), "--device", "cpu"]) == 0
    output, printed = tmp_path / "scan_pseudo-CT_trained-on-simulated-US-only.nrrd", capsys.readouterr()
    assert "simulated ultrasound only" in open_volume(output).fields["SonoSynth_Note"]
    assert "only simulated ultrasound" in printed.err
    assert printed.out.splitlines()[:6] == [f"step {step} of 5" for step in range(6)]
    assert departure_hu(read_volume(output), a_result, a_kidney_mask) < 1
    assert main(["pseudo-ct", str(us), "--mask", str(mask), "-o", str(tmp_path / "named.nii")]) == 0
    assert b"simulated ultrasound only; not for diagnosis" in (tmp_path / "named.nii").read_bytes()[148:228]  # descrip
    for options, cause in (
        (["-o", str(us)], "also an input"),
        (["--roi", "1,2,3"], "six numbers"),
        (["--roi", "900,900,900,990,990,990"], "outside"),
        (["--model", str(mask)], "not a safetensors file"),
    ):
        assert main(["pseudo-ct", str(us), *options]) == 2
        assert cause in capsys.readouterr().err


def test_a_ct_given_as_the_ultrasound_is_refused(sample_case, the_model):
    with pytest.raises(InputError, match="negative"):
        pseudo_ct(sample_case.ct, the_model)
