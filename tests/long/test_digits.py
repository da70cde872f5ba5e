"""MNIST digits, disguised as drawings and photos, come back in MNIST's form."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from tests.fixtures import mnist
from tfraw.data.encoders.digits import as_mnist
from tfraw.data.encoders.pixels import looks_like_mnist
from tfraw.data.readers import images

DIGITS = mnist().validation.inputs[:10, :, :, 0]


def ink(digit, size=(400, 300), scale=6, at=(60, 90), threshold=0.5):
    canvas = Image.new("L", size)
    canvas.paste(Image.fromarray(digit).resize((28 * scale,) * 2, Image.Resampling.BICUBIC), at)
    return np.float32(np.asarray(canvas) > 255 * threshold)


def grey(values):
    return Image.fromarray(np.uint8(np.clip(values, 0, 255)))


def photo(digit):
    """Blue ink on yellowish, unevenly lit, grainy paper, with a shadow, specks and a table."""
    marks = ink(digit, (1200, 900), 12, (500, 200), threshold=0.7)
    marks[100:104, 150:154] = marks[700:705, 900:904] = 1
    light = np.linspace(0.55, 1, 1200) * np.where(np.arange(900) > 450, 0.7, 1)[:, None]
    light[:, :70] = 0.15
    colours = np.where(marks[..., None], [60, 70, 150], [240, 230, 190])
    return grey(light[..., None] * colours + np.random.default_rng(0).normal(0, 5, (900, 1200, 1)))


def on_a_table(digit):
    sheet = grey(235 - 170 * ink(digit, (240, 300), 5, (50, 80)))
    table = grey(80 + 15 * np.sin(np.arange(900) / 9) * np.ones([700, 1]))
    tilted = sheet.convert("LA").rotate(4, Image.Resampling.BILINEAR, expand=True)
    table.paste(tilted, (300, 150), tilted)
    return table


def ruled(digit):
    rows, columns = np.indices([600, 800])
    lines = ((rows + 0.04 * columns) % 60 < 2) | (np.abs(columns - 0.04 * rows - 180) < 1.5)
    return grey(240 * (1 - 0.25 * lines) * (1 - 0.45 * ink(digit, (800, 600), 10, (260, 150), 0.7)))


def on_glass(colour):
    return lambda digit: Image.merge(
        "RGBA", [*Image.new("RGB", (400, 300), colour).split(), grey(255 * ink(digit))]
    )


def turned_by_exif(digit):
    image = grey(255 - 255 * ink(digit)).transpose(Image.Transpose.ROTATE_90)
    image.getexif()[0x0112] = 6
    return image


DISGUISES = {
    "dark on light": lambda digit: grey(255 - 255 * ink(digit)),
    "light on dark": lambda digit: grey(40 + 160 * ink(digit)),
    "small and inverted": lambda digit: ImageOps.invert(Image.fromarray(digit)),
    "cropped close": lambda digit: ImageOps.invert(
        (large := grey(255 * ink(digit))).crop(large.getbbox())
    ),
    "with a narrow margin": lambda digit: ImageOps.expand(
        DISGUISES["cropped close"](digit), 8, 255
    ),
    "thick": lambda digit: grey(255 - 255 * ndimage.maximum_filter(ink(digit), 7)),
    "palette": lambda digit: grey(255 - 255 * ink(digit)).convert("P"),
    "16 bits": lambda digit: Image.fromarray(np.uint16(60_000 - 50_000 * ink(digit))),
    "black on transparent": on_glass("black"),
    "white on transparent": on_glass("white"),
    "turned by EXIF": turned_by_exif,
    "photo": photo,
    "on a table": on_a_table,
    "pencil on ruled paper": ruled,
}


def restored(image, folder):
    image.save(folder / "digit.png", exif=image.getexif(), compress_level=0)
    return as_mnist(images.load(folder / "digit.png", 640))


def likeness(found, digit):
    """The correlation of two slightly blurred images."""
    return np.corrcoef(
        [ndimage.gaussian_filter(np.float32(x), 1).ravel() for x in (found[..., 0], digit)]
    )[0, 1]


@pytest.mark.parametrize("disguise", DISGUISES)
def test_the_digit_comes_back(disguise, tmp_path):
    found = np.stack([restored(DISGUISES[disguise](digit), tmp_path) for digit in DIGITS])
    assert looks_like_mnist(found)
    assert min(map(likeness, found, DIGITS, strict=True)) > 0.75


def test_a_hairline_is_thickened():
    canvas = np.full([600, 600], 255)
    canvas[100:500, 300] = canvas[100, 150:300] = 0
    row = as_mnist(grey(canvas))[18, :, 0]
    assert 1.8 < row.sum() / 255 < 3


def test_mnists_own_form_is_left_alone():
    assert all(np.array_equal(as_mnist(Image.fromarray(digit))[..., 0], digit) for digit in DIGITS)


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (1, 1)),
        Image.new("RGB", (28, 28), "white"),
        Image.new("RGBA", (300, 200)),
        photo(0 * DIGITS[0]),
    ],
    ids=["one pixel", "white", "transparent", "photo"],
)
def test_a_blank_image_is_blank(image):
    assert as_mnist(image) is None


@pytest.mark.parametrize("digit", range(3))
def test_the_box_of_a_form_is_no_ink(digit):
    drawn = ImageOps.expand(
        ImageOps.invert(Image.fromarray(DIGITS[digit])).resize((48, 48)), 4, 255
    )
    boxed = ImageOps.expand(ImageOps.expand(drawn, 2, 0), 1, 255)
    assert np.abs(as_mnist(boxed).astype(int) - as_mnist(drawn)).mean() < 6
