"""Losses that hold the refined picture itself to what its labels say.

Pictures are greys (n, 1, samples, rays) in [0, 1], and tissues are (n, samples, rays).
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from sonosynth.anatomy.tissues import TUMORS, Tissue
from sonosynth.synthesis.refiner_network import smoothed
from sonosynth.training.refiner_data import any_of

T = Tissue

_GREY = 1 / 256
_KEPT_CNR = 0.92
_FAINTEST_CNR = 0.5
_FEWEST_PIXELS = 8
_HOSTS_OF_LESION = {
    T.TUMOR_HYPOECHOIC: (T.LIVER,),
    T.TUMOR_HYPERECHOIC: (T.LIVER,),
    T.POLYP: (T.GALLBLADDER,),
    T.STONE: (T.GALLBLADDER, T.KIDNEY, T.RENAL_PYRAMID, T.RENAL_SINUS),
}
_RING_PIXELS = 8
_SHADOW_ROWS = 48
_MOST_GRAIN = 1.12
_SPECKLE_SIGMA = 6.0
_PLAIN_SPOT, _SPOT_DOUBT = 0.8, 0.1  # in deviations of the speckle
_KEPT_SPOTS = 0.92
_SPOT_CELL = 4
_SPOTS = ((4.0, 4), (7.0, 7), (14.0, 14))  # the blur in pixels, and how many cells away the sides are
_KEPT_STEP = 0.925
_LIVER_BRIGHTNESS = (0.5, 1.6)


def lost_contrast(before: Tensor, after: Tensor, tissues: Tensor) -> Tensor:
    """How far each lesion, and a stone's shadow, falls short of its earlier contrast-to-noise ratio."""
    inside = torch.stack([tissues == int(lesion) for lesion in _HOSTS_OF_LESION], dim=1).float()
    hosts = torch.stack([any_of(tissues, *kinds) for kinds in _HOSTS_OF_LESION.values()], dim=1)
    shadow = _reached(inside[:, -1:], _RING_PIXELS, _SHADOW_ROWS)
    beside = _widened(shadow, 0, 2 * _RING_PIXELS) - _widened(shadow, 0, _RING_PIXELS // 2)
    around = torch.cat([_widened(inside, _RING_PIXELS, _RING_PIXELS) * hosts, beside], dim=1)
    stone = inside[:, -1:]
    lit_half = stone * (2 * stone.cumsum(2) <= stone.sum(2, keepdim=True) + 1)
    inside = torch.cat([inside[:, :-1], lit_half, shadow], dim=1)
    was, is_now = (_cnr(picture, inside, around) for picture in (before, after))
    seen = (torch.minimum(inside.sum((2, 3)), around.sum((2, 3))) >= _FEWEST_PIXELS) & (was.abs() > _FAINTEST_CNR)
    return ((_KEPT_CNR - is_now / torch.where(seen, was, 1.0)).relu() * seen).sum() / (seen.sum() + 1)


def added_grain(before: Tensor, regrained: Tensor) -> Tensor:
    """Anywhere in the picture, since a small lesion could lie anywhere."""
    was, is_now = ((smoothed(_fine(each).square(), _SPECKLE_SIGMA) + _GREY**2).sqrt() for each in (before, regrained))
    return (is_now / was - _MOST_GRAIN).relu().mean()


def moved_structure(before: Tensor, regrained: Tensor) -> Tensor:
    """The change that is left once the speckle is blurred away, as when an edge moves."""
    return smoothed(regrained - before, 2.5).square().mean() / _GREY**2


def lit_fluid(before: Tensor, after: Tensor, tissues: Tensor) -> Tensor:
    fluid = 1 - _widened(~any_of(tissues, T.GALLBLADDER, T.CYST, T.FLUID)[:, None], 2, 2)
    rise = _mean(after - before, fluid) / _GREY
    return (rise - 2).relu().sum() / ((fluid.sum((2, 3)) > 0).sum() + 1)


def misjudged_gain(before: Tensor, after: Tensor, tissues: Tensor) -> Tensor:
    """Some real pictures are too dark or too bright to teach with."""
    liver, (least, most) = (tissues == int(T.LIVER))[:, None].float(), _LIVER_BRIGHTNESS
    ratio = (_mean(after, liver) + _GREY) / (_mean(before, liver) + _GREY)
    return ((least - ratio).relu() + (ratio - most).relu()).mean()


def added_spots(before: Tensor, after: Tensor, tissues: Tensor) -> Tensor:
    """How much more of the healthy liver stands out of its speckle as round patches than did before."""
    liver = 1 - _widened(~any_of(tissues, T.LIVER)[:, None], 2, 2)
    near_tumor = smoothed(any_of(tissues, *TUMORS)[:, None], _SPECKLE_SIGMA) > 0.02
    liver = liver * ~near_tumor
    was, is_now = (
        ((_spots(picture, liver) - _PLAIN_SPOT) / _SPOT_DOUBT).sigmoid().sum((1, 2)) for picture in (before, after)
    )
    return ((is_now + 1) / (_KEPT_SPOTS * was + 1)).log().relu().mean()


def next_frames(levels: Tensor) -> Tensor:
    """Stand-ins for the frames a little further on in a sweep: slightly moved, with some of another's speckle."""
    speckle = levels - smoothed(levels, 4.0)
    other = speckle.roll(1, 0).flip(3).clamp(-0.08, 0.08)
    return levels.lerp(levels.roll(1, 3), 0.2) + 0.15 * other


def flicker(before: Tensor, next_before: Tensor, after: Tensor, next_after: Tensor) -> Tensor:
    """How much larger the step to the next frame has become, against the picture's own contrast."""
    was, is_now = (
        ((second - first).abs().mean((1, 2, 3)) + 0.01 * _GREY) / (first.std((1, 2, 3)) + _GREY)
        for first, second in ((before, next_before), (after, next_after))
    )
    return (is_now / was - _KEPT_STEP).relu().mean()


def _cnr(pictures: Tensor, inside: Tensor, around: Tensor) -> Tensor:
    means = [_mean(pictures, region) for region in (inside, around)]
    squares = _mean(pictures.square(), inside) + _mean(pictures.square(), around)
    return (means[0] - means[1]) / ((squares - means[0] ** 2 - means[1] ** 2).relu() + _GREY**2).sqrt()


def _spots(pictures: Tensor, liver: Tensor) -> Tensor:
    """For each size and cell, the contrast against the side that differs least, if all sides differ one way."""
    speckle = 1.25 * _mean(_fine(pictures).abs(), liver) + _GREY
    contrasts = []
    for sigma, reach in _SPOTS:
        sums, shares = (functional.avg_pool2d(smoothed(each, sigma), _SPOT_CELL) for each in (pictures * liver, liver))
        means, known = sums / shares.clamp(min=0.5), (shares > 0.5).float()
        sides, known_sides = (_sides(each, reach) for each in (means, known))
        steps = means - sides
        least = torch.maximum((steps + 1 - known_sides).amin(1), (1 - known_sides - steps).amin(1))
        contrasts.append((least * known[:, 0] * (known_sides.sum(1) >= 5)).flatten(1))
    return torch.stack(contrasts, dim=1) / speckle[..., None]


def _sides(planes: Tensor, reach: int) -> Tensor:
    rows, columns = planes.shape[2:]
    padded, near = functional.pad(planes, (reach,) * 4), round(0.7 * reach)
    offsets = [(reach, 0), (0, reach), (near, near), (near, -near)]
    corners = [(reach + sign * down, reach + sign * across) for down, across in offsets for sign in (-1, 1)]
    return torch.cat([padded[:, :, top : top + rows, left : left + columns] for top, left in corners], dim=1)


def _fine(pictures: Tensor) -> Tensor:
    return pictures - smoothed(pictures, _SPECKLE_SIGMA)


def _mean(pictures: Tensor, regions: Tensor) -> Tensor:
    return (pictures * regions).sum((2, 3)) / regions.sum((2, 3)).clamp(min=1)


def _widened(regions: Tensor, rows: int, columns: int) -> Tensor:
    return _reached(_reached(regions, -rows, rows).mT, -columns, columns).mT


def _reached(regions: Tensor, nearest: int, farthest: int) -> Tensor:
    """1 where a region lies that many rows above. A product is several times as fast as pooling."""
    band = torch.ones(regions.shape[2], regions.shape[2], device=regions.device).tril_(-nearest).triu_(-farthest)
    return (band @ regions.float()).clamp_(max=1)
