import numpy as np
import pytest
from PIL import Image

import tfraw
from tfraw import TfrawError

pytestmark = pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
# Every image is a mixture of two patterns, so a code of two numbers can hold it.
RANDOM = np.random.default_rng(0)
IMAGES = (RANDOM.random([200, 2]) @ RANDOM.uniform(0, 127, [2, 36])).astype(np.uint8)
IMAGES = IMAGES.reshape(200, 6, 6)
SMALL = {"task": "reconstruct", "layers": "dense2", "learning_rate": 0.02, "mode": "graph"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tfraw.train(tmp_path_factory.mktemp("run"), dataset=IMAGES, steps=600, **SMALL)


def test_the_scores_are_those_of_the_images_that_it_draws(run):
    drawn = np.array([each.value for each in tfraw.predict(run, IMAGES)])
    pixels = IMAGES.reshape(200, -1) / 255
    scores = tfraw.evaluate(run, dataset=IMAGES)
    assert scores.loss == pytest.approx(np.mean((drawn - pixels) ** 2), rel=1e-3)
    assert scores.r2 == pytest.approx(1 - scores.loss / pixels.var(0).mean(), abs=1e-4)
    assert scores.r2 > 0.95


def test_a_sheet_has_each_image_beside_its_reconstruction(run, tmp_path):
    tfraw.predict(run, IMAGES[0], sheet=tmp_path / "one.png")
    tfraw.evaluate(run, dataset=IMAGES[:1], sheet=tmp_path / "other.png")
    for name in ("one.png", "other.png"):
        sheet = np.asarray(Image.open(tmp_path / name).convert("L"), float)[22:134]
        assert sheet[0, 8] == IMAGES[0, 0, 0]
        assert 0 < np.abs(sheet[:, 8:120] - sheet[:, 120:232]).mean() < 8


def test_a_folder_needs_no_classes(tmp_path):
    (tmp_path / "photos").mkdir()
    for number, image in enumerate(IMAGES[:30]):
        Image.fromarray(image).save(tmp_path / "photos" / f"{number}.png")
    result = tfraw.train(tmp_path / "run", dataset=tmp_path / "photos", steps=2, **SMALL)
    assert tfraw.evaluate(result).rmse == result.test_rmse
    assert "A map of the codes" in tfraw.report(result).read_text(encoding="utf-8")


def test_a_warp_would_part_an_image_from_its_target():
    with pytest.raises(TfrawError, match="drop `shift`"):
        tfraw.prepare(model="autoencoder", shift=2.0)
