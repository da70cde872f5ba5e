"""Each format of table gives the cells that its own program would show."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tfraw
from tests.data.writing import contents, write_table
from tfraw import TfrawError, load_dataset

ROWS = [(n / 4, n % 3, "xy"[n % 2]) for n in range(20)]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "label"])
EXPECTED = sorted(([a, b], label) for a, b, label in ROWS)


def workbook(rows=(FRAME.columns, *ROWS)):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    return book


def load(book, tmp_path, **settings):
    book.save(tmp_path / "t.xlsx")
    return load_dataset(tmp_path / "t.xlsx", **settings)


def test_parquet_and_json_lines(tmp_path):
    frame = FRAME.assign(tags=[[1, 2]] * 20)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for name in ("t.parquet", "t.jsonl"):
        dataset = load_dataset(tmp_path / name)
        assert contents(dataset) == EXPECTED
        assert "passed over tags: lists or bytes" in dataset.notes


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.arff", "convert t.arff, with .*loadarff"), ("t.parquet", "cannot read .*t.parquet")],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("@relation seeds\n")
    with pytest.raises(TfrawError, match=message):
        load_dataset(tmp_path / name)


def test_merged_cells_share_their_value_and_hidden_sheets_do_not_count(tmp_path):
    book = workbook([["Survey"], FRAME.columns, *((a, 7, label) for a, _, label in ROWS)])
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("B3:B22")
    book.create_sheet("lists").append(["x", "y"])
    book["lists"].sheet_state = "hidden"
    assert contents(load(book, tmp_path)) == [([a, 7], label) for (a, _), label in EXPECTED]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#DIV/0!", "'#DIV/0!' in data row 2"), ("=A3*2", "no saved value, in B3")],
)
def test_a_cell_with_no_value_is_named(tmp_path, cell, message):
    (book := workbook()).active["B3"] = cell
    with pytest.raises(TfrawError, match=message):
        load(book, tmp_path)


def test_a_workbook_has_no_separator(tmp_path):
    book = workbook([(a, f"Action|{label}", b) for a, b, label in ROWS])
    assert load(book, tmp_path, label_column="last").preprocessing.table.names == ("1", "2", "3")


@pytest.mark.parametrize("row", [(1, 2, '"x'), (1, '"2', "x")])
def test_a_quotation_mark_that_never_closes_is_named(tmp_path, row):
    path = write_table(tmp_path / "t.csv", [*ROWS, row, *ROWS[:5]], list(FRAME))
    with pytest.raises(TfrawError, match="line 22 is never closed"):
        load_dataset(path)


def test_a_byte_order_mark_makes_no_header(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False, header=False, encoding="utf-8-sig")
    assert contents(load_dataset(tmp_path / "t.csv", encoding="utf-8")) == EXPECTED


@pytest.mark.parametrize("name", ["label", "drink"])
def test_wavelengths_are_a_header(tmp_path, name):
    rows = [(*np.random.default_rng(n).random(6), "xy"[n % 2]) for n in range(20)]
    path = write_table(tmp_path / "t.csv", rows, [*400.5 + np.arange(6), name])
    assert len(contents(load_dataset(path, label_column="last"))) == 20


def test_unnamed_columns_that_were_not_asked_for_stop_nothing(tmp_path):
    rows = [(label, f"soup of day {a}", "" if a else "and more") for a, _, label in ROWS]
    path = write_table(tmp_path / "t.csv", rows, ["v1", "v2", ""])
    assert len(contents(load_dataset(path, label_column="v1", text_column="v2"))) == 20


def test_a_width_does_not_make_a_text_a_table(tmp_path):
    (tmp_path / "verse.txt").write_text("the moon is on the water\n" * 50)
    settings = tfraw.prepare(dataset=tmp_path / "verse.txt", hidden=32).settings
    assert (settings.model, settings.hidden) == ("gpt", 32)


def test_a_name_may_have_spaces_between_tabs(tmp_path):
    path = write_table(tmp_path / "t.tsv", ROWS, ["fixed acidity", "b", "label"], "\t")
    assert load_dataset(path).preprocessing.columns == ("fixed acidity", "b")


@pytest.mark.parametrize("form", ["\u2212{}", "({})", "{}-", "{} cm", "${}"])
def test_dressed_up_numbers_are_named_rather_than_left_out(form):
    with pytest.raises(TfrawError, match=r"'a' has .* expected a plain number"):
        load_dataset(FRAME.assign(a=FRAME.a.map(form.format)))
