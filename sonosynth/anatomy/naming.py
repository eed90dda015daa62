"""Which tissue a segment is, from its tag, name or terminology."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache

from sonosynth.anatomy.tissues import LESIONS, SEGMENT_TISSUES, TUMORS, Tissue
from sonosynth.anatomy.vocabulary import ECHO_WORDS, IGNORED, LIMBS, OUTLINES, QUALIFIERS, RANKS, Rank
from sonosynth.errors import InputError
from sonosynth.images.label_names import TERMINOLOGY_TAG
from sonosynth.images.segmentation import Segment, Segmentation

TISSUE_TAG = "SonoSynth.Tissue"
IGNORE = "ignore"

# "L1", "T12-L1", "Lumbar3"; but a bare "T1" or "T2" may as well be a tumour stage or an MR sequence.
_VERTEBRA = re.compile(r"(cervical|thoracic|lumbar) ?\d{1,2}|l[1-6]|(t|th)([3-9]|1[0-2])")


def tissue_of(segment: Segment) -> Tissue | None:
    """The segment's tissue, or None if it is unknown or ignored."""
    meaning = _meaning(segment)
    return meaning if isinstance(meaning, Tissue) else None


def is_unknown(segment: Segment) -> bool:
    """Whether nothing says what the segment is. An ignored segment is not unknown."""
    return _meaning(segment) is None


def is_limb(segment: Segment) -> bool:
    """Whether the segment belongs to an arm or the extremities, and so says nothing of the trunk's shape."""
    return not LIMBS.isdisjoint(_words(segment.name) | _words(_terminology(segment)))


def named_side(segments: Iterable[Segment]) -> int:
    """1 if all of their names or terminologies say right, -1 if all say left, and otherwise 0."""
    names = (_words(segment.name) | _words(_terminology(segment)) for segment in segments)
    sides = {("right" in words) - ("left" in words) for words in names}
    return sides.pop() if len(sides) == 1 else 0


def with_tissues(segmentation: Segmentation, mapping: Mapping[str, Tissue | str]) -> Segmentation:
    """The segmentation with the named segments tagged as the given tissues, or as `IGNORE`. Layers are shared."""
    segments = list(segmentation.segments)
    for name, choice in mapping.items():
        label = _checked_label(choice, name)
        named = [index for index, segment in enumerate(segments) if segment.name == name] or [
            index for index, segment in enumerate(segments) if _plain(segment.name) == _plain(name)
        ]
        if not named:
            close = get_close_matches(name, [segment.name for segment in segments], n=1)
            remedy = f"did you mean {close[0]!r}?" if close else "check its spelling."
            raise InputError(f"There is no segment called {name!r}: {remedy}")
        for index in named:
            segments[index] = replace(segments[index], tags={**segments[index].tags, TISSUE_TAG: label})
    return Segmentation(segmentation.layers, tuple(segments))


def _checked_label(choice: Tissue | str, segment_name: str) -> str:
    text = choice.label if isinstance(choice, Tissue) else str(choice)
    meaning = _chosen(text)
    if meaning is None and not isinstance(choice, Tissue):
        meaning = _named(text)
    if meaning is None or meaning is _AMBIGUOUS:
        choices = ", ".join(tissue.label for tissue in SEGMENT_TISSUES)
        raise InputError(f"{text!r} is not a tissue that {segment_name!r} can be: choose from {choices} or {IGNORE}.")
    return meaning.label if isinstance(meaning, Tissue) else meaning


_AMBIGUOUS = "ambiguous"
_Meaning = Tissue | str | None


def _meaning(segment: Segment) -> _Meaning:
    if tag := segment.tags.get(TISSUE_TAG):
        return _chosen(tag)
    meaning = _named(segment.name)
    if meaning is None:
        meaning = _named(_terminology(segment))
    return None if meaning is _AMBIGUOUS else meaning


def _terminology(segment: Segment) -> str:
    """The meanings of the type and its modifier in Slicer's context~category~type~modifier~... entry."""
    codes = segment.tags.get(TERMINOLOGY_TAG, "").split("~")[2:4]
    return " ".join(code.rpartition("^")[2] for code in codes)


@lru_cache(maxsize=256)
def _chosen(label: str) -> _Meaning:
    choices: dict[str, Tissue | str] = {tissue.label: tissue for tissue in SEGMENT_TISSUES}
    return (choices | {IGNORE: IGNORE}).get(_plain(label))


def _plain(text: str) -> str:
    """Lower-case words and numbers without accents, one space apart."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\W_]+", letters.casefold()))


def _parted(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=\b[LR])(?=[A-Z][a-z])", " ", text)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """The words of a name, split at camel case and digits too, each with what may be its singular."""
    spelled = re.sub(r"\b(hypo|iso|hyper) ?echo(ic|genic)\b", r"\1echoic", _plain(_parted(text)))
    return frozenset(_singular(word) for word in re.findall(r"[^\W\d]+", spelled))


def _singular(word: str) -> str:
    for plural, singular in (("", ""), ("s", ""), ("es", ""), ("ies", "y")):
        if word.endswith(plural) and (stem := word.removesuffix(plural) + singular) in _KNOWN_WORDS:
            return stem
    return word


def _terms(rank: Rank) -> list[tuple[frozenset[str], Tissue | None]]:
    return [(frozenset(term.split("+")), tissue) for tissue, terms in rank.items() for term in terms.split()]


_RANKED_TERMS = [_terms(rank) for rank in RANKS]
_KNOWN_WORDS = OUTLINES.union(LIMBS, *(words for terms in _RANKED_TERMS for words, _ in terms))


def _joins_organ_and_lesion(text: str) -> bool:
    """As "liver and tumor" does, which would otherwise be one huge tumour."""
    parts = re.split(r"\b(?:and|with|plus|including)\b", _plain(re.sub("[&+]", " and ", _parted(text))))
    meanings = map(_named, parts) if len(parts) > 1 else ()
    return len({meaning in LESIONS for meaning in meanings if isinstance(meaning, Tissue)}) == 2


@lru_cache(maxsize=4096)
def _named(text: str) -> _Meaning:
    plain, words = _plain(text), _words(text)
    if plain in IGNORED:
        return IGNORE
    if _joins_organ_and_lesion(text):
        return _AMBIGUOUS
    for terms in _RANKED_TERMS:
        found = [(term, tissue) for term, tissue in terms if term <= words]
        # "Gall bladder" is no bladder: a term gives way to a longer one that contains it.
        tissues = {tissue for term, tissue in found if not any(term < other for other, _ in found)}
        if tissues and tissues <= set(TUMORS):
            tumor = Tissue.TUMOR_HYPERECHOIC if Tissue.TUMOR_HYPERECHOIC in tissues else Tissue.TUMOR_HYPOECHOIC
            return next((tissue for word, tissue in ECHO_WORDS.items() if word in words), tumor)
        if tissues:
            tissue = tissues.pop()
            return _AMBIGUOUS if tissues or tissue is None else tissue
    if _VERTEBRA.fullmatch(plain):
        return Tissue.BONE
    if words & OUTLINES and words <= OUTLINES | QUALIFIERS:
        return Tissue.BODY
    return None
