import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfraw import load_dataset
from tfraw.config.settings import Settings
from tfraw.data.encoders import tokens


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("It\u2019s GREAT, isn't it?", ["it's", "great", ",", "isn't", "it", "?"]),
        ("Cafe\u0301 caf\u00e9", ["caf\u00e9", "caf\u00e9"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("好看film 👍🏽", ["好", "看", "film", "👍🏽"]),
        (" \n", []),
    ],
)
def test_words_in_any_script(sentence, expected):
    assert tokens.words(sentence, 100) == expected


def test_the_vocabulary_comes_from_the_training_split_alone():
    train = (["a a b", "", "c " * 1000, "a"] * 5, ["x", "y"] * 10)
    dataset = load_dataset(
        {"train": train, "val": (["other"], ["y"]), "test": (["b secret"], ["x"])}
    )
    vocabulary = dataset.preprocessing.vocabulary
    assert vocabulary == ("<padding>", "<unknown>", "c", "a", "b")
    assert dataset.test.inputs.tolist() == [[4, 1] + [0] * 198]


def test_a_folder_of_text_files(tmp_path):
    for number in range(12):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        (tmp_path / "ab"[number % 2] / f"{number}.txt").write_text(("yes", "no")[number % 2])
    dataset = load_dataset(tmp_path)
    words = np.array(dataset.preprocessing.vocabulary)[dataset.train.inputs[:, 0]]
    assert set(zip(words, dataset.train.targets, strict=True)) == {("yes", 0), ("no", 1)}


@given(st.text("abc\n é", min_size=100, max_size=400), st.integers(1, 50))
def test_character_splits_are_contiguous_and_each_target_is_the_next_character(book, window):
    dataset = tokens.character_dataset(book, Settings(max_length=window, vocabulary_size=100), None)
    ids, start = tokens.encode_characters(book, dataset.preprocessing.vocabulary), 0
    for split in (dataset.validation, dataset.train, dataset.test):
        is_real = split.targets >= 0
        stop = start + is_real.sum()
        assert np.array_equal(split.inputs[is_real], ids[start:stop])
        assert np.array_equal(split.targets[is_real], ids[start + 1 : stop + 1])
        start = stop + 1
    assert start == len(book)
