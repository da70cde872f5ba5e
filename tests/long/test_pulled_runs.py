"""Every command takes a pulled network, as it takes any run."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from scipy import special

import tfraw
from tests.fixtures import EXPECTS_DATA_NOTES, weights_of
from tests.published import tiny
from tfraw import TfrawError
from tfraw.models import ResNet
from tfraw.models.key_value_cache import KeyValueCache
from tfraw.study.live.server import app_of
from tfraw.study.live.viewer import Viewer

pytestmark = EXPECTS_DATA_NOTES


@pytest.fixture(scope="module")
def pulled(tmp_path_factory):
    """Each architecture's folder in the hub's layout, and its run."""
    root = tmp_path_factory.mktemp("pulled")
    folders = {name: tiny.write(root / name, name) for name in tiny.CONFIGS}
    windows = {"gpt2": 16, "llama": 16, "resnet": None}
    return {
        name: (folder, tfraw.pull(folder, root / f"{name}-run", max_length=windows[name]).run_dir)
        for name, folder in folders.items()
    }


@pytest.fixture
def photos(tmp_path):
    random = np.random.default_rng(0)
    for n in range(40):
        (folder := tmp_path / "photos" / ("dark", "light")[n % 2]).mkdir(0o777, True, True)
        pixels = random.integers(0, 99, [30, 22 + n, 3], np.uint8) + np.uint8(150 * (n % 2))
        Image.fromarray(pixels).save(folder / f"{n}.png")
    return tmp_path / "photos"


def greedy(folder, text, length):
    ids = list(text)
    while len(ids) < len(text) + length and ids[-1] != tiny.END:
        ids.append(int(tiny.logits(folder, ids)[-1].argmax()))
    return ids[len(text) :]


def as_text(ids):
    """A last character that is not whole is left out."""
    return bytes(n for n in ids if n < 256).decode(errors="replace").rstrip("\ufffd")


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_the_greedy_text_is_right_and_its_prompt_takes_one_pass(pulled, name, monkeypatch):
    folder, run = pulled[name]
    passes, extended, pieces = set(), KeyValueCache.extended, []

    def spy(cache, keys, values):
        passes.add((keys.shape[1], cache.keys.shape[1]))
        return extended(cache, keys, values)

    monkeypatch.setattr(KeyValueCache, "extended", spy)
    prompt = "A prompt longer than a window, é!"
    text = tfraw.generate(run, prompt, length=25, temperature=0, on_text=pieces.append)
    assert text.rstrip("\ufffd") == prompt + as_text(greedy(folder, prompt.encode(), 25))
    assert ("".join(pieces), pieces[0]) == (text, prompt)
    assert passes == {(33, 64), (1, 64)}  # of a context of 90


def test_it_stops_at_its_end_token(pulled, tmp_path):
    ids = greedy(pulled["gpt2"][0], b"ab", 30)
    end = next(n for n in ids if n != ids[0])
    run = tfraw.pull(
        tiny.write(tmp_path / "hub", "gpt2", eos_token_id=[259, end]), tmp_path / "run"
    )
    text = tfraw.generate(run, "ab", temperature=0)
    assert text.rstrip("\ufffd") == "ab" + as_text(ids[: ids.index(end)])


def test_a_character_of_several_tokens_comes_out_whole(pulled):
    tokenizer = tfraw.open_run(pulled["gpt2"][1]).preprocessing.tokenizer
    assert list(tokenizer.pieces(np.int32([97]), "é😀!".encode())) == ["é", "😀", "!"]


def test_chat_uses_the_template_and_gives_only_the_reply(pulled, command):
    folder, run = pulled["llama"]
    ran = command("generate", run, "--chat", "--prompt=hi", "--top_k=1", "--length=9", "--json")
    expected = as_text(greedy(folder, [tiny.END, *b"user: hi\nbot:"], 9))
    assert json.loads(ran.out)["text"].rstrip("\ufffd") == expected
    assert "no chat template" in command("generate", pulled["gpt2"][1], "--chat", "--prompt=a").err
    assert "--length=88" in command("generate", run, "--prompt=ab", "--length=89").err


def test_a_template_cannot_reach_python(tmp_path):
    folder = tiny.write(tmp_path / "hub", "llama")
    (folder / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(TfrawError, match="unsafe"):
        tfraw.generate(tfraw.pull(folder, tmp_path / "run"), "hi", chat=True)


def test_predict_and_evaluate_on_a_text_with_token_0_in_it(pulled, tmp_path):
    folder, run = pulled["llama"]
    ids = list(b"a\0bcd\0")
    (long,) = tfraw.predict(run, text := "A text that is longer than the run's window")
    expected = special.softmax(tiny.logits(folder, list(text.encode()))[-1]).max()
    assert long.probability == pytest.approx(expected, abs=1e-4)
    chances = special.softmax(tiny.logits(folder, ids), axis=1)
    (tmp_path / "text.txt").write_bytes(bytes(ids))
    (predicted,) = tfraw.predict(run, tmp_path / "text.txt")
    assert predicted.probability == pytest.approx(chances[-1].max(), abs=1e-4)
    loss = -np.log(chances[np.arange(5), ids[1:]]).mean()
    assert tfraw.evaluate(run, tmp_path / "text.txt").loss == pytest.approx(loss, abs=1e-4)


@pytest.mark.parametrize("name", tiny.CONFIGS)
def test_the_tools_fold_repeated_blocks(pulled, name, tmp_path):
    run = tfraw.open_run(pulled[name][1])
    block = "stage1_block" if name == "resnet" else "block"
    summary = tfraw.summary(run)
    (row,) = [row for row in summary.cells() if row[0] == f"{block}2 to {block}3"]
    one = sum(each.parameters for each in summary.rows if each.name.startswith(f"{block}1/"))
    assert row[2:4] == (f"2 more like {block}1", f"{2 * one:,}")
    for text in (summary.text, tfraw.graph(run).text):
        assert f"{block}1/" in text
        assert not re.search(f"{block}[23]/", text)
    assert f"{block}3/add" in tfraw.record(run)
    assert tfraw.export(run, output=tmp_path / "saved").largest_difference < 1e-4
    assert "Pulled from" in tfraw.report(run).read_text(encoding="utf-8")


def test_the_live_page_unfolds_the_block_that_is_asked_for(pulled):
    client = app_of(Viewer(tfraw.open_run(pulled["gpt2"][1]))).test_client()
    for block, folded in ((None, ["block2 to block3"]), ("block2", ["block1", "block3"])):
        page = client.post("/flow", json={"text": "a\0b", "block": block}).json["html"]
        assert re.findall(r'data-op="(block[^/"]*)"', page) == folded
        assert f"<h3>{block or 'block1'}/attention</h3>" in page


def test_a_frozen_resnet_gives_the_same_logits(pulled):
    run = tfraw.open_run(pulled["resnet"][1])
    images = run.preprocessing.dummy_inputs(3)
    np.testing.assert_allclose(run.frozen()(images), run.evaluator.logits(images), 1e-4, 1e-4)


def test_features_computed_once_teach_the_same_head(pulled, photos, tmp_path, monkeypatch):
    source = pulled["resnet"][1]
    options = {"init_from": source, "dataset": photos, "steps": 12, "schedule": "constant"}
    plain = tfraw.train(tmp_path / "plain", plain=True, **options)
    batches, features = [], ResNet.features
    monkeypatch.setattr(
        ResNet, "features", lambda *a: (batches.append(a[1].shape[0]), features(*a))[1]
    )
    tfraw.train(tmp_path / "once", **options | {"steps": 5})
    once = tfraw.train(tmp_path / "once", resume=True, steps=12)
    assert 32 not in batches  # no step was traced through them
    assert once.test_loss == pytest.approx(plain.test_loss, abs=1e-4)
    assert once.test_loss < np.log(2)
    before, after = weights_of(source), weights_of(once)
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"output_kernel", "output_bias"}
    assert tfraw.evaluate(once).loss == pytest.approx(once.test_loss, abs=1e-4)


@pytest.mark.parametrize("options", [{"flip": True}, {"freeze": "stem,stage1"}, {"freeze": "none"}])
def test_features_that_can_change_are_not_kept(pulled, photos, tmp_path, options):
    setup = tfraw.prepare(
        tmp_path / "run", init_from=pulled["resnet"][1], dataset=photos, **options
    )
    assert tfraw.Training(setup).head is None
    assert setup.settings.learning_rate == (1e-4 if "freeze" in options else 1e-3)


def test_a_language_model_is_fine_tuned_from_its_own_loss(pulled, tmp_path):
    (book := tmp_path / "book.txt").write_text("abc abd é " * 100, encoding="utf-8")
    source = pulled["gpt2"][1]
    run = tfraw.train(
        tmp_path / "run", init_from=source, dataset=book, steps=30, learning_rate=0.02
    )
    before = tfraw.evaluate(source, book, "validation").loss
    first = tfraw.open_run(run).folder.read_metrics()[0]
    assert first.validation_loss == pytest.approx(before, abs=1e-4)
    assert tfraw.evaluate(run).loss == run.test_loss < before - 1


def test_too_little_memory_to_train_is_found_before_any_is_taken(pulled, photos, monkeypatch):
    setup = tfraw.prepare(photos.parent / "run", init_from=pulled["resnet"][1], dataset=photos)
    monkeypatch.setattr("tfraw.memory.free_bytes", lambda: 1000)
    monkeypatch.setattr("tfraw.training.loop.StepRunner", None)  # it makes the optimizer's slots
    with pytest.raises(TfrawError, match="training this network"):
        tfraw.Training(setup)
