import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfraw
from tests.fixtures import EXPECTS_DATA_NOTES
from tfraw.data.encoders import byte_pairs, tokens


def test_by_hand():
    # "lo" and "ow" occur four times, and the later letters win a tie. Then comes "l" with "ow".
    text = "low lower lowest low"
    vocabulary = byte_pairs.learn(text, tokens.commonest(text, 99), 3)
    assert vocabulary[-3:] == ("ow", "low", " low")
    ids = tokens.encode_characters("slow low?", vocabulary)
    assert [vocabulary[each] for each in ids] == ["s", "low", " low", "<unknown>"]


@given(words=st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=30))
def test_each_new_token_is_the_commonest_pair_when_all_is_counted_again(words):
    text = "\n".join(words)
    start = tokens.commonest(text, 99)
    learnt = byte_pairs.learn(text, start, 6)
    for size in range(len(start), len(learnt)):
        id_of = {token: n for n, token in enumerate(learnt[:size])}
        spelt = (byte_pairs.split(word, id_of) for word in words)
        pairs = Counter(pair for each in spelt for pair in itertools.pairwise(each))
        assert learnt[size] in {"".join(p) for p in pairs if pairs[p] == max(pairs.values())}


@given(text=st.text(min_size=1), count=st.integers(1, 30))
def test_any_text_comes_back_whole(text, count):
    text = f"{text} <unknown> <padding>" * 2
    vocabulary = byte_pairs.learn(text, tokens.commonest(text, 999), count)
    ids = tokens.encode_characters(text, vocabulary)
    assert ids.min() > 1
    assert "".join(vocabulary[each] for each in ids) == text


@EXPECTS_DATA_NOTES
def test_a_gpt_of_any_size_learns_them_from_the_training_split_and_writes_them(tmp_path):
    (book := tmp_path / "book.txt").write_text("the cat sat. " * 900 + "zebra " * 200, "utf-8")
    sizes = {"hidden": 16, "blocks": 1, "heads": 2, "max_length": 8, "mode": "graph"}
    result = tfraw.train(
        tmp_path / "run", dataset=book, model="gpt", byte_pairs=30, steps=150, **sizes
    )
    run = tfraw.open_run(result)
    assert (len(run.model.blocks), run.model.blocks[0].heads) == (1, 2)
    assert " cat" in run.preprocessing.vocabulary
    assert not any("z" in token for token in run.preprocessing.vocabulary)
    assert tfraw.generate(run, " the cat", length=4, temperature=0) == " the cat sat. the cat"
    assert np.isclose(tfraw.evaluate(run).loss, result.test_loss)


def test_heads_must_share_the_width():
    with pytest.raises(tfraw.TfrawError, match="make it a multiple of 6"):
        tfraw.prepare(model="gpt", dataset="book.txt", heads=3)
