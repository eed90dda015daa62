import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonosynth.anatomy.naming import IGNORE, TISSUE_TAG, is_limb, is_unknown, tissue_of, with_tissues
from sonosynth.anatomy.tissues import SEGMENT_TISSUES
from sonosynth.anatomy.tissues import Tissue as T
from sonosynth.errors import InputError
from sonosynth.images.label_schemes import SCHEMES
from sonosynth.images.segmentation import Segment, Segmentation

KNOWN = {
    "right kidney": T.KIDNEY,
    "kidney cyst left": T.CYST,
    "kidney stones": T.STONE,
    "left renal vein": T.VEIN,
    "renal pelvis": T.FLUID,
    "pelvis": T.BONE,
    "gall bladder": T.GALLBLADDER,
    "gallbladder polyp": T.POLYP,
    "urinary bladder": T.FLUID,
    "costal cartilages": T.CARTILAGE,
    "rib cartilage": T.CARTILAGE,
    "intervertebral discs": T.CARTILAGE,
    "rib left 11": T.BONE,
    "spinal cord": T.SOFT_TISSUE,
    "portal vein and splenic vein": T.PORTAL_VEIN,
    "inferior vena cava": T.VEIN,
    "liver vessels": T.VEIN,
    "liver segment 4": T.LIVER,
    "celiac trunk": T.ARTERY,
    "body trunc": T.BODY,
    "large bowel": T.COLON,
    "torso fat": T.VISCERAL_FAT,
    "subcutaneous fat": T.SUBCUTANEOUS_FAT,
    "tumor": T.TUMOR_HYPOECHOIC,
    "liver tumour": T.TUMOR_HYPOECHOIC,
    "hyperechoic liver lesion": T.TUMOR_HYPERECHOIC,
    "liver hemangioma": T.TUMOR_HYPERECHOIC,
    "halo liver tumor": T.TUMOR_WITH_HALO,
}


def named(name, **tags):
    return Segment(name, 1, tags=tags)


@pytest.mark.parametrize("name", KNOWN)
@given(st.randoms(use_true_random=False), st.sampled_from([" ", "_", "-", ".", "  ", ""]), st.booleans())
def test_case_spacing_and_word_order_do_not_matter(name, random, gap, upper):
    words = random.sample(name.split(), len(name.split()))
    spelling = gap.join(word.upper() if upper and gap else word.title() for word in words)
    assert tissue_of(named(spelling)) is KNOWN[name]


@pytest.mark.parametrize(
    ("name", "tissue"),
    [
        ("LKidney", T.KIDNEY),
        ("IVCSegment", T.VEIN),
        ("Lumbar3", T.BONE),
        ("T12", T.BONE),
        ("Oesóphagus", T.SOFT_TISSUE),
        ("liver tumor with halo", T.TUMOR_WITH_HALO),
    ],
)
def test_other_spellings(name, tissue):
    assert tissue_of(named(name)) is tissue


@pytest.mark.parametrize(
    "name",
    [
        *("Segment_1", "5", "label 5", "", "T1", "delivery", "neck", "aortic stent", "catheter_renal_artery"),
        *("liver and spleen", "liver+tumor", "KidneyAndMasses", "not liver"),
    ],
)
def test_nothing_is_guessed(name):
    assert is_unknown(named(name))
    assert tissue_of(named(name)) is None


def test_every_tissue_is_found_by_its_own_name():
    assert [tissue_of(named(tissue.label)) for tissue in SEGMENT_TISSUES] == list(SEGMENT_TISSUES)


def test_the_papers_classes_map_back_to_themselves():
    assert [tissue_of(named(name)).paper_class for name in SCHEMES["paper"][1:]] == list(range(1, 16))


def test_every_totalsegmentator_label_is_known():
    tissues = [tissue_of(named(name)) for name in SCHEMES["totalsegmentator"][1:]]
    assert None not in tissues
    assert tissues.count(T.BONE) == 25 + 24 + 10 + 3  # vertebrae, ribs, paired bones; sacrum, skull, sternum


def test_every_label_of_the_real_cases_is_known(real_data):
    names = {name for path in real_data.glob("ct/*/labels.json") for name in json.loads(path.read_text()).values()}
    assert {name for name in names if is_unknown(named(name))} == {"unnamed_699"}


def test_the_tag_comes_before_the_name_and_the_name_before_terminology():
    kidney = "General~SCT^123037004^Anatomical Structure~SCT^64033007^Kidney~SCT^7771000^Left~Codes~^^~^^"
    default = "General~SCT^85756007^Tissue~SCT^85756007^Tissue~^^~Codes~^^~^^"
    assert tissue_of(named("Segment_1", TerminologyEntry=kidney)) is T.KIDNEY
    assert is_unknown(named("Segment_1", TerminologyEntry=default))
    assert tissue_of(named("cyst", TerminologyEntry=kidney)) is T.CYST
    assert tissue_of(named("cyst", **{TISSUE_TAG: "stone"})) is T.STONE


def test_arms_are_limbs():
    names = ("humerus_left", "body_extremities", "body_trunc", "rib_left_3")
    assert [is_limb(named(name)) for name in names] == [True, True, False, False]


def test_a_user_chooses_tissues():
    before = Segmentation((), (named("Segment_1"), named("liver"), named("spleen", note="kept")))
    after = with_tissues(before, {"segment 1": "Gall Bladder", "liver": IGNORE, "spleen": T.CYST})
    assert [tissue_of(segment) for segment in after.segments] == [T.GALLBLADDER, None, T.CYST]
    assert not is_unknown(after.segments[1])
    assert after.segments[2].tags["note"] == "kept"
    assert tissue_of(before.segments[1]) is T.LIVER
    with pytest.raises(InputError, match="did you mean 'liver'"):
        with_tissues(before, {"livre": "cyst"})
    with pytest.raises(InputError, match="choose from body, skin"):
        with_tissues(before, {"liver": "cheese"})
