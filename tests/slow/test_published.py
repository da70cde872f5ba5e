"""Real networks from the hub, against transformers. TRANSFORMERS_PYTHON is a Python that has it."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib import cbook
from PIL import Image

import tfraw
from tests.fixtures import ROOT
from tfraw.config.settings import Settings
from tfraw.inference.inputs import Reader


@pytest.fixture
def both(tmp_path):
    def both(name, *paths):
        script = ROOT / "tests/slow/with_transformers.py"
        subprocess.run(
            [os.environ["TRANSFORMERS_PYTHON"], script, name, tmp_path, *paths], check=True
        )
        theirs = json.loads((tmp_path / "found.json").read_text())
        theirs["logits"] = np.load(tmp_path / "logits.npy")
        return tfraw.open_run(tfraw.pull(theirs["name"], tmp_path / "run")), theirs

    yield both
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    "name",
    ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "random:gpt2", "random:llama"],
)
def test_a_language_model(both, name):
    run, theirs = both(name)
    prompt = theirs["prompt"]
    assert run.preprocessing.tokenizer.encode(prompt, is_prompt=True).tolist() == theirs["ids"][0]
    logits = run.model(np.int32(theirs["ids"]))
    np.testing.assert_allclose(logits, theirs["logits"], rtol=0, atol=1e-3)
    assert tfraw.generate(run, prompt, length=100, temperature=0) == prompt + theirs["text"]
    if "Instruct" in name:
        reply = tfraw.generate(run, theirs["question"], length=100, temperature=0, chat=True)
        assert reply == theirs["reply"]
        assert "Paris" in reply


@pytest.mark.parametrize("name", ["microsoft/resnet-18", "microsoft/resnet-50"])
def test_a_resnet(both, name, tmp_path):
    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as photo:
        forms = {
            "upright.jpg": photo.copy(),
            "large.jpg": photo.resize((2048, 2401)),
            "wide.png": photo.crop((0, 100, 511, 333)),
            "small-and-grey.png": photo.convert("L").resize((90, 131)),
        }
    paths = [tmp_path / file for file in forms]
    for path, image in zip(paths, forms.values(), strict=True):
        image.save(path)
    run, theirs = both(name, *paths)
    reader = Reader.of(run.preprocessing, Settings())
    inputs = np.stack([next(reader.items(path)).example for path in paths])
    for logits in (run.evaluator.logits(inputs), run.frozen()(inputs)):
        np.testing.assert_allclose(logits, theirs["logits"], rtol=0, atol=1e-3)
    assert [list(each.guesses) for each in tfraw.predict(run, *paths, top=5)] == theirs["top"]
