import numpy as np
import pandas as pd
import pytest

from tests.data.writing import contents, write_table
from tfraw import TfrawError, load_dataset, train
from tfraw.errors import TfrawWarning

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
        pytest.param(CLEAN.replace(",", "   "), id="spaces"),
        pytest.param(CLEAN + CLEAN.partition("\n")[0], id="the header again"),
        pytest.param(CLEAN + "Total,3,20\n", id="a total"),
        pytest.param(CLEAN.replace(",", " | "), id="padded bars"),
        pytest.param("Flowers, 2024\n\nMeasured,,\n" + CLEAN, id="titles"),
        pytest.param(CLEAN.replace("rosa\n", "rosa\n\n,,\n"), id="empty rows"),
        pytest.param(CLEAN.replace("\n", ",\n"), id="trailing separators"),
        pytest.param(CLEAN.replace("species", " SPECIES").replace("rosa", "Rosa", 1), id="case"),
        pytest.param(CLEAN.replace("rosa", "\uff52osa.", 1), id="a wide letter and a full stop"),
        pytest.param(
            CLEAN.replace("species", "species,remark").replace("a\n", "a,checked\n"), id="a remark"
        ),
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


def test_labels_come_back_as_they_were_written(tmp_path):
    path = write_table(
        tmp_path / "t.csv",
        [(n / 3, ("007", "10", "9")[n % 3]) for n in range(30)],
        ["size", "code"],
    )
    assert load_dataset(path, label_column="code").preprocessing.classes == ("007", "9", "10")


@pytest.mark.parametrize("choice", ["a", "first", "1"])
def test_an_ambiguous_label_must_be_chosen(tmp_path, choice):
    path = write_table(
        tmp_path / "t.csv", [(n % 2, n / 3, n % 3) for n in range(30)], ["A", "B", "C"]
    )
    with pytest.raises(TfrawError, match=r"could be A, B, C.*label_column=C"):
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
        (
            "about 4,0.5,1.5,rosa\n" + "1.5,2.5,3.5,a\n2.5,1.5,0.5,b\n" * 9,
            "'about 4' in data row 1",
        ),
        (CLEAN + "5 cm,1,rosa\n", "'length' has '5 cm' in data row 21"),
        (CLEAN + '"1,234",1,rosa\n', "'length' has '1,234'"),
        (CLEAN + "five,1,rosa\n5,one,\n", "(?s)22: no label.*'five' in data row 21.*'one'"),
        (CLEAN + "5,1,\n", "in data row 21: no label"),
        (
            CLEAN.replace("setosa", "0").replace("rosa", "1") + "5,1,n/a\n",
            "in data row 21: no label",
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


def frame(rows=40):
    n = np.arange(rows)
    return pd.DataFrame(
        {
            "Ticket": n + 1,
            "Name": [f"Doe, Mr. John the {k}th" for k in n],
            "Port": np.array(["north", "South", "south", None])[n % 4],
            "Paid": n % 3 == 0,
            "Age": np.where(n % 5, 20.5 + n, np.nan),
            "label": np.array(["lost", "saved"])[n % 2],
        }
    )


@pytest.mark.parametrize("form", ["DataFrame", "pair", "csv", "xlsx", "no suffix"])
def test_words_and_gaps_from_any_source(tmp_path, form):
    data, path = frame(), tmp_path / f"t.{form}".removesuffix(".no suffix")
    (data.to_excel if form == "xlsx" else data.to_csv)(path, index=False)
    given = {"DataFrame": data, "pair": (data.drop(columns="label"), data.label)}.get(form, path)
    dataset = load_dataset(given)
    port, paid, age = dataset.preprocessing.features
    assert dataset.preprocessing.columns == ("Port", "Paid", "Age")
    assert (set(port.categories), paid.categories) == ({"", "north", "south"}, ("false", "true"))
    *_, ages, is_gap = dataset.train.inputs.T
    assert age.fill == np.median(ages[is_gap == 0]) == ages[is_gap == 1].max()
    assert sum(split.inputs[:, -1].sum() for split in dataset.splits.values()) == 8
    assert "left out Ticket: an id, or a count of the rows" in dataset.notes
    assert "left out Name: free text" in dataset.notes


def test_flags_overrule_what_is_left_out():
    dataset = load_dataset(frame(), ignore_columns=["port", "Paid"], keep_columns="Ticket")
    assert dataset.preprocessing.columns == ("Ticket", "Age")


@pytest.mark.parametrize(
    ("header", "row", "outcome"),
    [
        ("size,target", lambda n: n % 9 / 4, "regress"),
        ("size,target", lambda n: n % 3, "classify"),
        ("size,class_id", lambda n: 7 * (n % 3), "classify"),
        ("size,y", lambda n: 3 + n % 5, "`task=classify` or `task=regress`"),
    ],
)
def test_which_task(tmp_path, header, row, outcome):
    content = header + "".join(f"\n{n / 3},{row(n)}" for n in range(30))
    try:
        found = load(tmp_path, content).preprocessing.task.name
    except TfrawError as error:
        found = str(error)
    assert found == outcome or (" " in outcome and outcome in found)


def test_one_hot_columns_are_one_label(tmp_path):
    content = "size,oak,elm" + "".join(f"\n{n % 2}.{n:02},{n % 2},{1 - n % 2}" for n in range(30))
    found = contents(load(tmp_path, content, label_column="oak,elm"))
    assert {(int(x[0]), label) for x, label in found} == {(0, "elm"), (1, "oak")}


def test_no_row_vanishes(tmp_path):
    rows = ["0,1,2,3,4", *(f"0,{n % 4},{n % 3},3,4" for n in range(20)), *["5,1,2,3,9"] * 20]
    assert len(contents(load(tmp_path, "\n".join(rows), label_column="last"))) == 40
    content = CLEAN.replace("species", "grade").replace("setosa", "Y", 1)
    assert len(contents(load(tmp_path, content, label_column="last"))) == 20
    notes = load(tmp_path, "Flowers\n" + CLEAN + ",,\n" + CLEAN).notes
    assert [note for note in notes if "passed over" in note] == [
        f"passed over {what}: 1" for what in ("title rows", "empty rows", "repeats of the header")
    ]


def test_a_thousand_is_not_one(tmp_path):
    content = "size;label" + "".join(f"\n{n}.5;{('1', '1,000')[n % 2]}" for n in range(20))
    assert load(tmp_path, content, task="classify").preprocessing.classes == ("1", "1,000")


def test_texts_that_run_into_other_cells_or_rows(tmp_path):
    rows = [f"the soup of day {n} was fine,{('up', 'down')[n % 2]}" for n in range(20)]
    quoted = (
        "\n".join(["text,label", *rows]).replace("the soup of day 3", '"the').replace("y 8", '"')
    )
    with pytest.raises(TfrawError, match="data row 4: a stray quotation mark"):
        load(tmp_path, quoted)
    assert len(contents(load(tmp_path, quoted.replace(",", "\t")))) == 20
    spilt = "\n".join(["text,label,", *(f"{row}," for row in rows), "soup,and more soup,up"])
    with pytest.raises(TfrawError, match="data row 21: the row spills over"):
        load(tmp_path, spilt)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding):
    content = CLEAN.replace("rosa", "rosé").encode(encoding)
    with pytest.raises(TfrawError, match="`encoding`"):
        load(tmp_path, content)
    assert "rosé" in load(tmp_path, content, encoding=encoding).preprocessing.classes


def test_python_users_are_told_what_became_of_each_column(tmp_path):
    with pytest.warns(TfrawWarning, match="(?s)left out Name: free text.*Port: 3 categories"):
        train(tmp_path, dataset=frame(), steps=1, mode="eager")


@pytest.mark.parametrize("separator", [".", " ", "\u00a0", "\u202f", "'"])
def test_a_decimal_mark_reads_any_thousands_separator(separator, tmp_path):
    rows = "".join(f"3{separator}{700 + n * n},5;{'ab'[n % 2]}\n" for n in range(12))
    (path := tmp_path / "mass.csv").write_text(f"mass;label\n{rows}", encoding="utf-8")
    splits = load_dataset(path, decimal_mark="comma").splits.values()
    assert sorted(x for split in splits for x in split.inputs[:, 0]) == [
        3700.5 + n * n for n in range(12)
    ]
