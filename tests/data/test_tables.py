import numpy as np
import pytest

from tests.data.writing import contents, write_table
from tfraw import TfrawError, load_dataset

ROWS = [(f"{4 + n / 8:.2f}", f"{n % 7 - 3}", ("setosa", "rosa")[n % 2]) for n in range(20)]
CLEAN = "length,petals,species\n" + "".join(",".join(row) + "\n" for row in ROWS)
EXPECTED = sorted(([float(np.float32(a)), float(b)], label) for a, b, label in ROWS)
REVIEWS = "text,label\n" + '"good, ""so"" good",up\n"bad\nreally bad",down\n' * 6


def load(tmp_path, content, **settings):
    (tmp_path / "table.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return load_dataset(tmp_path / "table.csv", **settings)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="from Excel"),
        pytest.param(CLEAN.replace(",", ";").replace(".", ","), id="decimal commas"),
        pytest.param(CLEAN.replace(",", " | "), id="padded bars"),
        pytest.param("Flowers, 2024\n\nMeasured,,\n" + CLEAN, id="titles"),
        pytest.param(CLEAN.replace("rosa\n", "rosa\n\n,,\n"), id="empty rows"),
        pytest.param(CLEAN.replace("\n", ",\n"), id="trailing separators"),
        pytest.param(CLEAN.replace("species", " SPECIES").replace("rosa", "Rosa", 1), id="case"),
        pytest.param(CLEAN.replace("rosa", "\uff52osa.", 1), id="a wide letter and a full stop"),
        pytest.param(
            CLEAN.replace("species", "species,remark").replace("a\n", "a,checked\n"), id="a remark"
        ),
        pytest.param(CLEAN.replace("species", "kind"), id="an unusual name"),
        pytest.param(CLEAN.partition("\n")[2], id="no header"),
        pytest.param(
            "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
            id="an index from pandas",
        ),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    assert contents(load(tmp_path, content)) == EXPECTED


def test_features_are_standardised_by_the_training_split_alone(tmp_path):
    dataset = load(tmp_path, CLEAN)
    np.testing.assert_allclose(dataset.preprocessing.mean, dataset.train.inputs.mean(0), rtol=1e-6)
    np.testing.assert_allclose(dataset.preprocessing.scale, dataset.train.inputs.std(0), rtol=1e-6)
    assert dataset.preprocessing.columns == ("length", "petals")


def test_a_column_of_words_in_the_middle_is_not_simply_taken_for_the_label(tmp_path):
    rows = [(n % 3 // 2, ("male", "female")[n % 2], 20 + n / 2) for n in range(30)]
    with pytest.raises(TfrawError, match="could be column 'Survived' or column 'Sex'"):
        load_dataset(write_table(tmp_path / "t.csv", rows, ["Survived", "Sex", "Age"]))


def test_labels_come_back_as_they_were_written(tmp_path):
    path = write_table(
        tmp_path / "t.csv",
        [(n / 3, ("007", "10", "9")[n % 3]) for n in range(30)],
        ["size", "code"],
    )
    assert load_dataset(path).preprocessing.classes == ("007", "9", "10")


@pytest.mark.parametrize("choice", ["a", "first", "1"])
def test_an_ambiguous_label_must_be_chosen(tmp_path, choice):
    path = write_table(
        tmp_path / "t.csv", [(n % 2, n / 3, n % 3) for n in range(30)], ["A", "B", "C"]
    )
    with pytest.raises(TfrawError, match=r"could be column 'A' or column 'C'.*label_column"):
        load_dataset(path)
    assert load_dataset(path, label_column=choice).preprocessing.columns == ("B", "C")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,label\n", "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("rosa", "rosé").encode("cp1252"), "not UTF-8"),
        (CLEAN + "1,2\n", "3 columns, and this row has 2: '1,2'"),
        (CLEAN + "5,,rosa\n", "no number in data row 21, column 'petals'"),
        (CLEAN + "5 cm,1,rosa\n", "'5 cm' in column 'length'"),
        (CLEAN + '"1,234",1,rosa\n', "'1,234' in column 'length'"),
        (CLEAN + "5,1,\n", "no label in data row 21"),
        (
            CLEAN.replace("setosa", "0").replace("rosa", "1") + "5,1,n/a\n",
            "no label in data row 21",
        ),
    ],
)
def test_a_bad_table_is_explained(tmp_path, content, message):
    with pytest.raises(TfrawError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (REVIEWS, {}),
        ("Film reviews\n" + REVIEWS.replace("text,label", "Review,Sentiment"), {}),
        (REVIEWS.replace("text,label", "Kritik,Urteil"), {"model": "text_lstm"}),
        (REVIEWS.replace("text,label", "a,b"), {"text_column": "a", "label_column": "b"}),
        (REVIEWS.partition("\n")[2], {"model": "text_lstm"}),
        ('up\t"good, "so good\ndown\tbad really bad\n' * 6, {"model": "text_lstm"}),
    ],
)
def test_a_table_of_texts(tmp_path, content, settings):
    dataset = load(tmp_path, content, **settings)
    words = np.array(dataset.preprocessing.vocabulary)
    found = [(tuple(sorted(words[np.trim_zeros(ids)])), label) for ids, label in contents(dataset)]
    assert len(found) == 12
    assert set(found) == {
        (('"', '"', ",", "good", "good", "so"), "up"),
        (("bad", "bad", "really"), "down"),
    }
