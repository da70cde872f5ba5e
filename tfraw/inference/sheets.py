"""One image of many examples, each as the network got it, with its prediction."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from tfraw.data.readers import images
from tfraw.errors import TfrawError
from tfraw.outputs import new_file

MOST_TILES, _COLUMNS, _SIDE = 200, 8, 112


class Tile(NamedTuple):
    name: str
    images: list[Any]  # side by side
    lines: list[str]


def new_path(sheet: str | os.PathLike[str]) -> Path:
    if Path(sheet).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise TfrawError(f"`sheet` is {sheet}; expected a name that ends in .png or .jpg")
    return new_file(sheet)


def drawn(tiles: list[Tile]) -> Image.Image:
    across = max([1, *(len(tile.images) for tile in tiles)])
    width = across * _SIDE + 16
    height = _SIDE + 31 + 15 * max([0, *(len(tile.lines) for tile in tiles)])
    columns = max(1, min(len(tiles), _COLUMNS // across))
    rows = max(1, math.ceil(len(tiles) / columns))
    sheet = Image.new("RGB", (width * columns, height * rows), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for index, tile in enumerate(tiles):
        left, top = index % columns * width + 8, index // columns * height + 6
        draw.text((left, top), tile.name[-17:], "grey", font)
        for place, pixels in enumerate(tile.images):
            image = images.viewable(pixels).resize((_SIDE, _SIDE), Image.Resampling.NEAREST)
            sheet.paste(image, (left + place * _SIDE, top + 16))
        for line, words in enumerate(tile.lines):
            draw.text(
                (left, top + _SIDE + 20 + 15 * line), words, "grey" if line else "black", font
            )
    return sheet
