import json

import numpy as np
import pytest
from scipy import special

import tfraw
from tfraw import TfrawError
from tfraw.data.encoders.tokens import encode_characters
from tfraw.errors import TfrawWarning
from tfraw.inference.sampling import Sampling, drawn

# After "ab" comes "c" or "d" by turns, so only a model that carries its state can go on.
CORPUS = "abc abd é " * 300


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("characters")
    (folder / "book.txt").write_text(CORPUS, encoding="utf-8")
    settings = {
        "layers": "embedding8,lstm24",
        "max_length": 23,
        "steps": 200,
        "learning_rate": 0.03,
        "mode": "graph",
    }
    return tfraw.train(folder / "run", model="char_lstm", dataset=folder / "book.txt", **settings)


def test_it_learns_and_padding_is_not_scored(run):
    scores = tfraw.evaluate(run)
    assert scores.examples == len(CORPUS) // 10 - 1
    assert scores.loss == run.test_loss < 0.15


def test_the_state_is_carried_forward(command, run):
    ran = command(
        "generate", run.run_dir, "--prompt=abc ab", "--length=24", "--temperature=0", "--json"
    )
    assert json.loads(ran.out)["text"] == CORPUS[:30]


def test_each_character_is_the_likeliest_given_the_whole_text_before_it(run):
    opened = tfraw.open_run(run)
    with pytest.warns(TfrawWarning, match=r"never saw '\?'"):
        text = tfraw.generate(opened, "é?b", length=10, temperature=0)
    ids = encode_characters(text, opened.preprocessing.vocabulary)
    logits = opened.model(ids[None, :-1])[0, 2:, 2:]
    assert np.array_equal(np.argmax(logits, axis=1) + 2, ids[3:])


def test_a_seed_repeats_and_only_real_characters_come(run):
    first, again, other = (
        tfraw.generate(run, length=80, temperature=50.0, seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert (len(first), set(first)) == (80, set(CORPUS))


def test_the_length_of_a_chunk_changes_nothing(run, monkeypatch):
    whole = tfraw.generate(run, length=50, temperature=2.0)
    monkeypatch.setattr("tfraw.inference.decoding._CHUNK", 7)
    assert tfraw.generate(run, length=50, temperature=2.0) == whole


@pytest.mark.parametrize(
    ("top_k", "top_p", "kept"),
    [
        (None, None, [0, 1, 2, 3]),
        (9, 1.0, [0, 1, 2, 3]),
        (2, None, [0, 2]),
        (None, 0.5, [2]),  # the probabilities are 0.32, 0, 0.53 and 0.15
        (None, 0.6, [0, 2]),
        (2, 0.6, [2]),  # of those two, it has 0.62
    ],
)
def test_tokens_come_as_often_as_the_softmax_says(top_k, top_p, kept):
    logits, draws = np.float32([0.5, -99, 1.5, -1]), np.arange(200, dtype=np.float32) / 200
    tokens = [int(drawn(logits, Sampling(2.0, top_k, top_p), draw)) for draw in draws]
    expected = np.zeros(4)
    expected[kept] = special.softmax(logits[kept] / 2)
    assert np.allclose(np.bincount(tokens, minlength=4) / 200, expected, atol=1 / 200)


def test_predict_gives_the_next_character(run):
    assert [each.label for each in tfraw.predict(run, "é abc ab", CORPUS[:42])] == ["d", "c"]


def test_a_classifier_cannot_write(mlp_run):
    with pytest.raises(TfrawError, match="model=gpt"):
        tfraw.generate(mlp_run)


@pytest.mark.parametrize(
    "network",
    [
        {"model": "gpt", "hidden": 16},
        {"model": "char_lstm", "layers": "embedding8,attention2:causal"},
    ],
)
def test_attention_writes_what_it_would_from_the_whole_text(network, tmp_path):
    (tmp_path / "book.txt").write_text(CORPUS, encoding="utf-8")
    settings = {"max_length": 16, "steps": 60, "mode": "graph", **network}
    run = tfraw.open_run(tfraw.train(tmp_path / "run", dataset=tmp_path / "book.txt", **settings))
    text = tfraw.generate(run, "c ab", length=50, temperature=0)  # it goes on past the window
    ids = encode_characters(text, run.preprocessing.vocabulary)
    logits = run.model(ids[None, :16])[0, 3:, 2:]
    assert np.array_equal(np.argmax(logits, axis=1) + 2, ids[4:17])
    assert len(text) == 54
    assert tfraw.generate(run, text[:30], length=24, temperature=0) == text  # a long prompt
    assert "<h2>Attention</h2>" in tfraw.report(run).read_text(encoding="utf-8")
