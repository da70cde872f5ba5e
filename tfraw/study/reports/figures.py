"""The report's images, each as a data URI, so that the page needs no other file."""

import base64
import io
import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from PIL import Image

from tfraw.data.readers import images
from tfraw.study.curves import draw_line, dress

_MOST_TILES, _LARGEST_TILE, _MOST_UNITS, _COLUMNS, _GAP = 32, 32, 1024, 16, 2
_BLUE_TO_RED, _DARK_TO_LIGHT = colormaps["RdBu_r"], colormaps["magma"]  # each look-up is a copy


def of_figure(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return of_image(Image.open(buffer).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE))


def of_image(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def of_pixels(pixels: np.ndarray) -> str:
    image = images.viewable(pixels)
    image.thumbnail((96, 96))
    return of_image(image)


def lines(
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    along: str,
    title: str,
    log: bool = False,
) -> str:
    figure = Figure(figsize=(4.6, 3 + 0.1 * len(series)), layout="constrained")
    axes = figure.subplots()
    for index, (name, (x, y)) in enumerate(series.items()):
        draw_line(axes, x, y, f"C{index}", name)
    dress(axes, along, title)
    if log and any(value > 0 for _, y in series.values() for value in y):
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        if np.divide(*axes.get_ylim()) > 0.01:  # a short range needs more than the powers of ten
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return of_figure(figure)


def scatter(true: np.ndarray, predicted: np.ndarray) -> str:
    axes = (figure := Figure(figsize=(4.2, 4), layout="constrained")).subplots()
    axes.plot(true, predicted, ".", alpha=0.5)
    axes.axline((true.min(), true.min()), slope=1, color="grey", linewidth=1)
    axes.set(xlabel="true value", ylabel="predicted value")
    return of_figure(figure)


def heat(values: np.ndarray, signed: bool | None = None, top: float | None = None) -> Image.Image:
    """A matrix in colour: blue to red if it has both signs, and otherwise dark to light."""
    signed = bool(values.min() < 0) if signed is None else signed
    scaled = values / (top or float(np.abs(values).max()) or 1)
    colours, shades = (_BLUE_TO_RED, scaled / 2 + 0.5) if signed else (_DARK_TO_LIGHT, scaled)
    return Image.fromarray(colours(shades, bytes=True)[..., :3])


def tiled(tiles: Sequence[Image.Image], gap: int = _GAP) -> str:
    """Small images of one size in a grid, with gaps between them."""
    zoom, across, down = _grid(tiles[0].size, len(tiles))
    width, height = (side * zoom for side in tiles[0].size)
    sheet = Image.new("RGB", (across * (width + gap), down * (height + gap)), "white")
    for index, tile in enumerate(tiles):
        place = index % across * (width + gap), index // across * (height + gap)
        sheet.paste(tile.resize((width, height), Image.Resampling.NEAREST), place)
    return of_image(sheet.quantize(64, Image.Quantize.FASTOCTREE))


def _grid(size: Sequence[int], count: int) -> tuple[int, int, int]:
    """The zoom of a tile, and how many go across and down."""
    return max(1, 28 // max(size)), min(_COLUMNS, count), math.ceil(count / _COLUMNS)


def activations(output: np.ndarray) -> str:
    """One example's output: a tile for each channel, a row for each time step, or a strip."""
    signed, top = bool(output.min() < 0), float(np.abs(output).max())
    if output.ndim == 3:
        step = math.ceil(max(output.shape[:2]) / _LARGEST_TILE)
        channels = np.moveaxis(output[::step, ::step, :_MOST_TILES], -1, 0)
        count, height, width = channels.shape
        column = heat(channels.reshape(-1, width), signed, top)  # coloured all at once
        return tiled([column.crop((0, n * height, width, (n + 1) * height)) for n in range(count)])
    if output.ndim == 2:  # a transformer has a few huge values, which would wash out the rest
        top = float(np.percentile(np.abs(output[:64, :128]), 99)) or top
    else:
        units = output.ravel()[:_MOST_UNITS]
        width = min(128, len(units))
        output = np.pad(units, (0, -len(units) % width)).reshape(-1, width)
    return of_image(heat(output[:64, :128], signed, top).quantize(32, Image.Quantize.FASTOCTREE))


def index_at(shape: Sequence[int], x: float, y: float) -> tuple[int, ...]:
    """The value at a point of `activations`' image. `x` and `y` run from 0 up to 1."""
    if len(shape) == 2:
        return int(y * min(64, shape[0])), int(x * min(128, shape[1]))
    if len(shape) != 3:
        width = min(128, units := min(math.prod(shape), _MOST_UNITS))
        unit = int(y * math.ceil(units / width)) * width + int(x * width)
        return tuple(map(int, np.unravel_index(min(unit, units - 1), shape)))
    step, count = math.ceil(max(shape[:2]) / _LARGEST_TILE), min(shape[2], _MOST_TILES)
    sides = [math.ceil(side / step) for side in shape[:2]]
    zoom, across, down = _grid(sides, count)
    (row, i), (column, j) = (
        (int(place), min(side - 1, int(place % 1 * (side * zoom + _GAP) / zoom)))
        for place, side in zip((y * down, x * across), sides, strict=True)
    )
    return i * step, j * step, min(row * across + column, count - 1)


def gate(values: np.ndarray) -> str:
    """A gate's [time, units], from shut to open, with time running to the right."""
    return of_image(heat(values.T, signed=False, top=1))


def filters(kernel: np.ndarray) -> str:
    """A [height, width, channels, filters] kernel, a tile for each filter."""
    each = np.moveaxis(kernel, -1, 0)[: 2 * _MOST_TILES]
    if kernel.shape[2] == 3:
        return tiled([images.viewable(one) for one in each], gap=5)
    return tiled([heat(one.mean(-1), signed=True) for one in each], gap=5)


def heads(weights: np.ndarray) -> list[str]:
    """Attention's [heads, t, s]. The square root lets small weights show."""
    return [of_image(heat(np.sqrt(head[:128, :128]), signed=False, top=1)) for head in weights[:16]]


def code_map(codes: np.ndarray, batch: np.ndarray, side: int = 640) -> str:
    """Each image at the place of its code, along the codes' two principal components."""
    places = np.linalg.svd(codes - codes.mean(0), full_matrices=False)[0][:, :2]
    places = (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-9) * (side - 28)
    sheet = Image.new("RGB", (side, side), "#f6f8fb")
    for image, (x, y) in zip(batch, places, strict=True):
        sheet.paste(images.viewable(image).resize((28, 28)), (int(x), int(y)))
    return of_image(sheet.quantize(64, Image.Quantize.FASTOCTREE))
