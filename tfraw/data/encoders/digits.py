"""Turn a drawing or a photo of one digit into the form that MNIST's digits have.

A network that scores 99% has only ever seen one form: white ink on pure black, strokes about an
eighth of the height, fitted into 20 x 20 pixels, with the centre of mass at index 14 of 28.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage

from tfraw.data.encoders.pixels import looks_like_mnist
from tfraw.data.readers import images

_BOX, _FIELD, _CENTRE = 20, 28, 14
_ZOOM = 3  # strokes are thickened at this multiple of the final size
_THINNEST, _THICKEST = 2.3, 3.6  # stroke widths, in final pixels, that are left as they are
# The contrast below which an image is blank, by whether its ink is dark. Pencil can be faint; a
# faint light patch is only lighting.
_FAINTEST = {True: 0.07, False: 0.2}


def as_mnist(image: Image.Image) -> np.ndarray | None:
    """Bytes, [28, 28, 1]; or None if the image is blank."""
    grey = _grey(image)
    if not grey[0, 0] and looks_like_mnist(grey[None, :, :, None]):
        return grey[:, :, None]
    levels = grey.astype(np.float32) / 255
    if max(grey.shape) > 200:
        levels = ndimage.gaussian_filter(levels, 0.8)  # against a camera's grain
    is_small = max(grey.shape) <= 64 or min(grey.shape) < 0.5 * max(grey.shape)  # so no photo
    digit = _find(levels, is_small)
    if digit is not None and not is_small and (sheet := _on_sheet(levels, digit)) is not None:
        is_whole_sheet = digit.ink.mean() > 0.8  # or else it may be a fat white stroke after all
        digit = _find(sheet, is_small=False) or (None if is_whole_sheet else digit)
    return None if digit is None else _centred(_with_usual_strokes(digit.ink))


class _Mark(NamedTuple):
    ink: np.ndarray  # cut out, from 0 to 1
    box: tuple[slice, ...]  # where it was cut from
    fills_image: bool


def _find(levels: np.ndarray, is_small: bool) -> _Mark | None:
    """Whatever runs off the edge is first taken for a table or a shadow.

    But if the digit itself reaches the edge, the image was cropped close, and beyond it is paper.
    """
    for is_cropped in (True,) if is_small else (False, True):
        ink = _ink(levels, is_cropped)
        mark = None if ink is None else _isolated(_without_frame(ink))
        if mark is None or not mark.fills_image:
            break
    return mark


def _on_sheet(levels: np.ndarray, mark: _Mark) -> np.ndarray | None:
    """If the mark is really a sheet of paper on a table, the image of just that sheet."""
    is_solid, (short, long) = np.pad(mark.ink > 0.5, 1), sorted(mark.ink.shape)
    if short < 0.4 * long or ndimage.distance_transform_edt(is_solid).max() < 0.17 * short:
        return None
    sheet = ndimage.binary_fill_holes(is_solid)
    is_inside = ndimage.distance_transform_edt(sheet)[1:-1, 1:-1] > 2 + 0.02 * short
    if sheet.sum() < 0.45 * sheet.size or is_solid.sum() < 0.8 * sheet.sum() or not is_inside.any():
        return None
    cut = levels[mark.box]
    paper = np.median(cut[is_inside])
    return np.where(is_inside, cut, paper) if paper > np.median(levels) else None


def _grey(image: Image.Image) -> np.ndarray:
    image = image.copy()
    image.thumbnail((images.SEARCHED_SIDE,) * 2, Image.Resampling.BOX)
    if image.mode.endswith("A"):  # strokes on a transparent canvas need the opposite behind them
        image = images.on_background(image, images.background_for(image, lightest_ink=127))
    return np.asarray(image.convert("L"))


def _ink(levels: np.ndarray, is_cropped: bool) -> np.ndarray | None:
    """How much ink each pixel has: 0 for paper, however it is lit, and about 1 in a stroke."""
    side = max(levels.shape)
    window = side // 3 | 1  # wider than any stroke
    border = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
    inside = tuple(slice(window // 2, window // 2 + size) for size in levels.shape)
    if is_cropped:
        typical: Any = _percentile(border, 50)
        padded = np.full(np.add(levels.shape, window - 1), typical, np.float32)
        padded[inside] = levels
    else:
        padded = np.pad(levels, window // 2, mode="edge")
        typical = _resized(ndimage.median_filter(_resized(levels, (24, 24)), 13), levels.shape)
    # A closing wipes out whatever is dark and thin, which leaves the paper, shadows and all. An
    # opening does the same for what is light and thin.
    light_paper = ndimage.grey_closing(padded, window)[inside]
    dark, light = light_paper - levels, levels - ndimage.grey_opening(padded, window)[inside]
    # The hole of an 8 is light and thin too, but unlike ink it has the colour of its surroundings.
    dark_evidence, light_evidence = (
        np.sum(_centrality(levels.shape) * np.clip(unlike, 0, thin) ** 2)
        for thin, unlike in ((dark, typical - levels), (light, levels - typical))
    )
    # Ink in a shadow is darker by the same share, but the grain of a dark table must stay faint.
    lighting = np.maximum(light_paper, max(0.25, 0.7 * light_paper.max()))
    is_dark = 2 * dark_evidence >= light_evidence
    ink = dark / lighting if is_dark else light
    if not is_cropped:
        ink = _without_ruling(_without_ruling(ink).T).T
    ink = ink - _percentile(ink, 30)
    # The darkness of a stroke is taken from near the middle, and from more pixels than a speck has.
    central = np.argpartition(ink * np.sqrt(_centrality(ink.shape)), -side // 3, axis=None)
    stroke = _percentile(ink.flat[central[-side // 3 :]], 25)
    grain = 0 if is_cropped else _percentile(ink, 50) - _percentile(ink, 5)
    return ink / stroke if stroke > max(_FAINTEST[bool(is_dark)], 4 * grain) else None


def _without_ruling(ink: np.ndarray) -> np.ndarray:
    """Take away lines that run across most of the image, as a digit's do not. They may slope."""
    (height, width), sharpest = ink.shape, 0.0
    rows, columns = np.ogrid[:height, :width]
    for slope in np.linspace(-0.12, 0.12, 49):
        drop = np.rint(slope * (columns - width / 2)).astype(int)
        along = np.take_along_axis(ink[:, ::8], (rows + drop[:, ::8]) % height, axis=0)
        lines = np.sort(along, axis=1)[:, along.shape[1] // 4]
        if (sharpness := float(np.sum(lines**2))) > sharpest:
            sharpest, chosen = sharpness, (lines, drop)
    if not sharpest:
        return ink
    lines, drop = chosen
    if ndimage.label(lines > 0.5 * lines.max())[1] < 4:  # a few dark ones are a wide digit's bars
        lines = np.where(lines < 0.7 * _percentile(ink, 99.9), lines, 0)
    ruling = ndimage.maximum_filter(lines, 3)[(rows - drop) % height]
    # Where a stroke crosses a line, the two together are darker than the line alone.
    return np.where(ink > 1.8 * ruling, ink, np.maximum(ink - 1.3 * ruling, 0))


def _without_frame(ink: np.ndarray) -> np.ndarray:
    """A box on a form is square-cornered, and has the digit inside it. A zero has neither."""
    marks, _ = ndimage.label(ink > 0.3, np.ones([3, 3]))
    boxes = ndimage.find_objects(marks)
    largest = max(range(len(boxes)), key=lambda index: marks[boxes[index]].size)
    is_frame = marks[box := boxes[largest]] == largest + 1
    inside = ndimage.binary_fill_holes(is_frame)
    rows, _ = np.nonzero(inside & ~is_frame & (marks[box] > 0))
    if inside.mean() < 0.85 or not len(rows) or np.ptp(rows) < 0.3 * len(inside):
        return ink
    return ink[box] * (inside & ~ndimage.binary_dilation(is_frame))


def _isolated(ink: np.ndarray) -> _Mark | None:
    """The digit cut out, without specks and stray marks."""
    is_inked = ink > 0.3
    marks, count = ndimage.label(is_inked, np.ones([3, 3]))
    weights = np.bincount(marks[is_inked], (ink * _centrality(ink.shape))[is_inked], count + 1)[1:]
    boxes = np.array([[(s.start, s.stop) for s in box] for box in ndimage.find_objects(marks)])
    chosen = np.arange(count) == weights.argmax()
    while True:  # a broken stroke is several marks, so gather those near what is already chosen
        start, stop = boxes[chosen, :, 0].min(0), boxes[chosen, :, 1].max(0)
        gaps = np.maximum(boxes[:, :, 0] - stop, start - boxes[:, :, 1]).max(1) / max(stop - start)
        shares = weights / weights[chosen].sum()
        near = ((gaps < 0.3) & (shares > 0.08)) | ((gaps < 0.08) & (shares > 0.015))
        if not (near & ~chosen).any():
            break
        chosen |= near
    if max(stop - start) < max(5, 0.025 * max(ink.shape)):
        return None
    fills_image = (
        max((stop - start) / ink.shape) > 0.75
        and min(*(start / ink.shape), *(1 - stop / ink.shape)) < 0.03
    )
    box = tuple(slice(max(0, first - 1), last + 1) for first, last in zip(start, stop, strict=True))
    is_digit = np.r_[False, chosen][marks[box]]
    level = _percentile(ink[box][is_digit], 75)
    alone = np.clip(ink[box] / level, 0, 1) * ndimage.maximum_filter(is_digit, 3)
    return _Mark(alone, box, bool(fills_image))


def _with_usual_strokes(digit: np.ndarray) -> np.ndarray:
    """Thicken a fine pen's strokes, or thin a marker's."""
    is_inked = digit > 0.4
    scale = _ZOOM * _BOX / max(digit.shape)
    if scale < 1:  # a hairline would fade away in shrinking
        reach = round(1 / scale)
        digit = ndimage.maximum_filter(np.pad(is_inked, reach), reach + 1).astype(np.float32)
    large = np.pad(_resized(digit, scale * np.array(digit.shape)), 2 * _ZOOM)
    outline = np.hypot(*np.gradient(large)).sum()
    width = 2 * large.sum() / outline  # a stroke's area over half of its outline
    growth = (np.clip(width, _ZOOM * _THINNEST, _ZOOM * _THICKEST) - width) / 2
    if growth > 0:
        distance = ndimage.distance_transform_edt(large < 0.45)
        return np.maximum(large, np.clip(1 + growth - distance, 0, 1))
    if growth < 0:
        depth = ndimage.distance_transform_edt(large > 0.5)
        return np.minimum(large, np.clip(depth + max(growth, -_ZOOM), 0, 1))
    return large


def _centred(digit: np.ndarray) -> np.ndarray | None:
    rows, columns = np.nonzero(digit > 0.35)
    if not len(rows):
        return None
    digit = digit[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    shape = _BOX / max(digit.shape) * np.array(digit.shape)
    small = _resized(digit, shape, Image.Resampling.HAMMING)
    top, left = (
        int(np.clip(round(_CENTRE - centre), 0, _FIELD - size))
        for centre, size in zip(ndimage.center_of_mass(small), small.shape, strict=True)
    )
    field = np.zeros([_FIELD, _FIELD], np.uint8)
    levels = np.rint(255 * np.clip(small / small.max(), 0, 1))
    field[top : top + small.shape[0], left : left + small.shape[1]] = levels
    return field[:, :, None]


def _percentile(values: np.ndarray, percent: float) -> float:
    """The nearest value. On a small image `np.percentile` takes ten times as long."""
    place = round(percent / 100 * (values.size - 1))
    return float(np.partition(values, place, axis=None)[place])


@functools.lru_cache(maxsize=8)
def _centrality(shape: tuple[int, ...]) -> np.ndarray:
    """1 in the middle, where people put what they photograph, and less towards the edges."""
    return np.outer(
        *(np.exp(-1.5 * np.linspace(-1, 1, size, dtype=np.float32) ** 2) for size in shape)
    )


def _resized(
    values: np.ndarray, shape: ArrayLike, method: Image.Resampling = Image.Resampling.BILINEAR
) -> np.ndarray:
    height, width = (max(1, round(size)) for size in np.asarray(shape).tolist())
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize((width, height), method))
