"""Finding the fan in pictures, DICOM files and clips as a scanner writes them."""

import csv
import subprocess
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sonosynth.errors import InputError
from sonosynth.evaluation.fan_finding import find_fan, without_marks
from sonosynth.evaluation.real_fans import OUTSIDE, TISSUE, Fan, load_real_fans, unwrap
from sonosynth.evaluation.real_pictures import collect_fans
from sonosynth.evaluation.screen_files import FRAMES_PER_CLIP, read_screens

FAN = Fan(240, -40, -32, 32, 100, 370)
FONT = ImageFont.load_default(14)


def screen(fan=FAN, background=0, seed=0, shadow_deg=0):
    """Pillow draws the fan, which gets brighter with depth, under a title bar and beside text and a grey scale."""

    def box(radius):
        return [fan.apex_x - radius, fan.apex_y - radius, fan.apex_x + radius, fan.apex_y + radius]

    mask = Image.new("1", (480, 360))
    ImageDraw.Draw(mask).pieslice(box(fan.r_outer), 90 - fan.right_deg, 90 - fan.left_deg, 1)
    if shadow_deg:
        ImageDraw.Draw(mask).pieslice(box(fan.r_outer + 2), 88 - fan.right_deg, 90 - fan.right_deg + shadow_deg, 0)
        ImageDraw.Draw(mask).pieslice(box(fan.r_inner + 20), 90 - fan.right_deg, 90 - fan.left_deg, 1)
    ImageDraw.Draw(mask).ellipse(box(fan.r_inner), 0)
    tissue = 40 + np.arange(360)[:, None] / 4 + np.random.default_rng(seed).integers(0, 20, (360, 480))
    picture = Image.fromarray(np.where(mask, tissue, background).astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, 480, 22), 70)
    draw.text((5, 3), "SAMPLE, NAME   01/02/2003   ABDOMEN", 255, FONT)
    draw.text((5, 40), "C5-2\n3.5 MHz\nGain 50", 255, FONT)
    picture.paste(Image.linear_gradient("L").resize((14, 100)), (455, 40))
    return picture


def corners(fan):
    turns = np.exp(1j * np.radians([fan.left_deg, fan.right_deg]))
    return fan.apex_y + 1j * fan.apex_x + np.outer([fan.r_inner, fan.r_outer], turns)


def index(folder, name="index.csv"):
    return list(csv.DictReader((folder / name).read_text(encoding="utf-8").splitlines()))


@settings(max_examples=15)
@given(st.floats(220, 260), st.floats(25, 38), st.floats(70, 130), st.integers(0, 25), st.sampled_from([0, 12]))
def test_a_drawn_fan_is_found_on_any_background_and_with_a_side_in_shadow(x, half_deg, radius, background, shadow_deg):
    fan = Fan(x, 60 - radius, -half_deg, half_deg, radius, radius + 250)
    found, _ = find_fan(np.asarray(screen(fan, background, shadow_deg=shadow_deg)))
    assert np.abs(corners(found) - corners(fan)).max() < 6


def test_the_known_fan_of_a_real_sweep_is_found(real_data):
    frame = Image.open(real_data / "us" / "imfusion_liver_sweep" / "frames" / "050.jpg").convert("L")
    found, _ = find_fan(np.asarray(frame))
    assert astuple(found) == pytest.approx((369, -139.33, -30.28, 30.28, 161.34, 724.35), abs=2)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (Image.new("L", (300, 300)), "no fan"),
        (ImageOps.expand(Image.new("L", (200, 200), 90), 60), "no fan"),
        (ImageOps.flip(screen()), "probe at the top"),
        (screen(Fan(240, 30, -40, 40, 4, 300)), "phased"),
        (screen().resize((100, 75)), "under 128"),
    ],
)
def test_other_pictures_are_refused_with_the_cause(picture, cause):
    with pytest.raises(InputError, match=cause):
        find_fan(np.asarray(picture))


@pytest.mark.parametrize("tint", ["white", "#ffd8a0"])
def test_text_and_colour_in_the_fan_are_dropped_but_a_tint_is_not(tint):
    picture = ImageOps.colorize(screen(), "black", tint)
    ImageDraw.Draw(picture).text((200, 150), "RT LOBE", "white", FONT)
    ImageDraw.Draw(picture).ellipse((230, 240, 250, 260), "red")
    grey = np.asarray(picture.convert("L"))
    inside = find_fan(grey)[1]
    cleaned, kept = without_marks(np.asarray(picture), grey, inside)
    assert cleaned.max() < 160
    assert not cleaned[:22].any()
    assert not kept[250, 240]
    assert 0.9 < kept.sum() / inside.sum() < 0.99


def write_dicom(path, frames, photometric):
    pydicom = pytest.importorskip("pydicom")
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.UltrasoundMultiFrameImageStorage, "US"
    dataset.set_pixel_data(frames, photometric, 8)
    dataset.save_as(path, enforce_file_format=True)


def test_every_kind_of_file_gives_the_same_polar_image_and_others_are_named(tmp_path):
    source, picture = tmp_path / "in", screen()
    (source / "day 2").mkdir(parents=True)
    picture.save(source / "=plain.png")
    picture.convert("RGB").save(source / "day 2" / "PHOTO.JPEG", quality=90)
    Image.fromarray(np.asarray(picture).astype(np.uint16) * 257).save(source / "sixteen.png")
    exif = Image.Exif()
    exif[0x0112] = 3  # shown turned by half a circle
    picture.rotate(180).save(source / "turned.jpg", exif=exif, quality=90)
    write_dicom(source / "IM0001", np.asarray(picture.convert("RGB")), "RGB")
    write_dicom(source / "negative.dcm", ~np.asarray(picture), "MONOCHROME1")
    (source / "notes.txt").write_text("liver")
    (source / "cut.png").write_bytes((source / "sixteen.png").read_bytes()[:999])
    (source / ".DS_Store").touch()

    for _ in range(2):  # its own output is not taken for input
        found = collect_fans(source, source / "fans")
    assert (found.frames, set(found.skipped)) == (6, {"notes.txt", "cut.png"})
    assert "cut.png: it cannot be read" in found.summary()
    assert {row["file"] for row in index(source / "fans", "skipped.csv")} == set(found.skipped)
    assert index(source / "fans")[0]["source"] == "./=plain.png"
    images, masks = load_real_fans(source / "fans", ["train", "val"])
    wanted = unwrap(np.asarray(picture), FAN).mean(axis=1)
    assert np.abs(images.mean(axis=2) - wanted)[:, 4:-4].max() < 4
    assert set(np.unique(masks)) <= {OUTSIDE, TISSUE}
    assert (masks == TISSUE).mean() > 0.99
    assert Image.open(found.sheet).size == (1600, 600)


@pytest.mark.parametrize("name", ["clip.dcm", "clip.gif", "clip.mp4"])
def test_a_clip_is_thinned_evenly_and_its_end_validates(tmp_path, name):
    base = np.asarray(screen())
    frames = np.stack([base + (base > 0) * (base < 200) * np.uint8(number) for number in range(40)])
    if name.endswith(".dcm"):
        write_dicom(tmp_path / name, frames, "MONOCHROME2")
    elif name.endswith(".gif"):
        first, *others = map(Image.fromarray, frames)
        first.save(tmp_path / name, save_all=True, append_images=others)
    else:
        ffmpeg = pytest.importorskip("imageio_ffmpeg").get_ffmpeg_exe()
        options = "-v error -f rawvideo -pix_fmt gray -s 480x360 -i - -pix_fmt yuv420p -preset ultrafast"
        subprocess.run([ffmpeg, *options.split(), tmp_path / name], input=frames.tobytes(), check=True)
    assert FRAMES_PER_CLIP // 2 <= len(read_screens(tmp_path / name)) <= FRAMES_PER_CLIP
    collect_fans(tmp_path / name, tmp_path / "fans")
    rows = index(tmp_path / "fans")
    assert [row["split"] for row in rows] == ["train"] * 8 + ["val"] * 2
    assert np.diff([float(row["fan_mean"]) for row in rows]) == pytest.approx(4, abs=1)


def test_a_lone_picture_serves_both_splits(tmp_path):
    screen().save(tmp_path / "one.png")
    collect_fans(tmp_path, tmp_path / "fans")
    assert np.array_equal(*(load_real_fans(tmp_path / "fans", split)[0] for split in ("train", "val")))


def test_nothing_of_the_users_is_replaced_and_no_fan_is_an_error(tmp_path):
    for name in ("in", "other", "empty"):
        (tmp_path / name).mkdir()
    Image.new("L", (300, 300)).save(tmp_path / "in" / "black.png")
    (tmp_path / "other" / "index.csv").write_text("mine")
    for source, output, message in [
        ("in", "in", "holds the pictures"),
        ("in", "other", "holds other images"),
        ("in", "out", r"black\.png: it shows no fan"),
        ("empty", "out", "no files"),
        ("absent", "out", "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            collect_fans(tmp_path / source, tmp_path / output)
    assert not (tmp_path / "out").exists()
