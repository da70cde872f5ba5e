"""What changes the lesson is taken from a name or a flag, and otherwise asked."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.writing import contents, write_images, write_table
from tfraw import TfrawError, load_dataset

N = np.arange(40)
SIZE, LABEL = N % 7 / 2 + N / 100, np.array(["lost", "saved"])[N % 2]
IMAGES = np.random.default_rng(0).integers(256, size=[12, 4, 4], dtype=np.uint8)


def table(**columns):
    return pd.DataFrame({"size": SIZE, "label": LABEL} | columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"price": SIZE, "area": SIZE**2, "rooms": N % 3},
        {"price": SIZE, "area": SIZE**2, "city": LABEL},
        {"category": LABEL, "area": SIZE, "is_fraud": N % 2},
        {"kind": N % 3, **{f"measure{n}": (N + n) % 5 for n in range(70)}, "price": SIZE},
    ],
)
def test_a_label_with_no_telling_name_is_asked_for(columns):
    first, *others, last = columns
    with pytest.raises(TfrawError, match=f"could be {first}, .*`label_column={last}`"):
        load_dataset(pd.DataFrame(columns))
    data = load_dataset(pd.DataFrame(columns), label_column=last).preprocessing
    assert data.columns == (first, *others)


def test_the_label_is_never_an_input():
    with pytest.raises(TfrawError, match="cannot be the label too"):
        load_dataset(table(), text_column="label", label_column="label")


@pytest.mark.parametrize("start", [0, 1])
def test_a_plain_count_of_the_rows_is_no_feature(start):
    assert load_dataset(table(n=start + N)).preprocessing.columns == ("size",)


@pytest.mark.parametrize("year", [1900 + N, N[::-1], N * 7 % 40, 3 * N])
def test_any_other_count_is_asked_about(year):
    with pytest.raises(TfrawError, match="`keep_columns=year` or `ignore_columns=year`"):
        load_dataset(table(year=year))
    assert "year" in load_dataset(table(year=year), keep_columns="year").preprocessing.columns


@pytest.mark.parametrize(
    ("words", "count"),
    [(["AA", "Aa", "aa"], 3), (["AaBb", "aabb", "AABB"], 3), (["Male", "male", "FEMALE"], 2)],
)
def test_letter_case_is_kept_where_it_tells_words_apart(words, count):
    column = np.array(words)[N % 3]
    assert len(load_dataset(table(gene=column)).preprocessing.features[1].categories) == count
    assert len(load_dataset(table(label=column)).preprocessing.classes) == count


def test_a_label_that_looks_missing_is_a_class_only_if_the_user_says_so():
    rows = table(label=np.array(["EU", "NA", "?"])[N % 3])
    with pytest.raises(TfrawError, match=r"'NA' in data row 2.*`keep_columns=label`"):
        load_dataset(rows)
    assert load_dataset(rows, keep_columns="label").preprocessing.classes == ("?", "EU", "NA")


@pytest.mark.parametrize(("mark", "large"), [("comma", 2500), ("point", 2.5)])
def test_a_mark_before_three_digits_is_asked_about(tmp_path, mark, large):
    rows = [(("2.500", "987")[n % 2], n % 5, LABEL[n]) for n in N]
    path = write_table(tmp_path / "t.csv", rows, ["rent", "rooms", "label"], ";")
    with pytest.raises(TfrawError, match=r"'2\.500'.*`decimal_mark=comma`"):
        load_dataset(path)
    assert {x[0] for x, _ in contents(load_dataset(path, decimal_mark=mark))} == {large, 987}


def test_a_column_of_lists_does_not_change_the_decimal_mark():
    data = load_dataset(table(rooms=np.array(["1,2", "2,3", "1,3"])[N % 3])).preprocessing
    assert [len(feature.categories) for feature in data.features] == [0, 3]


@settings(max_examples=25)
@given(
    dates=st.lists(st.dates(), min_size=12, max_size=12, unique=True),
    separator=st.sampled_from("-/"),
)
def test_a_date_is_its_days_since_1970(dates, separator):
    day = [date.isoformat().replace("-", separator) for date in dates]
    dataset = load_dataset(pd.DataFrame({"day": day, "size": SIZE[:12], "label": LABEL[:12]}))
    offset = dataset.preprocessing.features[0].offset
    expected = sorted(np.array(dates, "datetime64[D]").astype(int))
    assert [x[0] + offset for x, _ in contents(dataset)] == expected


@pytest.mark.parametrize("form", ["0{}/02/2024", "{}.2.24", "Feb {}, 2024"])
def test_day_and_month_are_never_guessed(form):
    with pytest.raises(TfrawError, match="write dates as 2024-12-31"):
        load_dataset(table(day=[form.format(1 + n % 9) for n in N]))


def test_a_bare_series_is_pointed_to_windows():
    rows = pd.DataFrame({"Month": [f"{2000 + n // 12}-{1 + n % 12:02}" for n in N], "Sold": SIZE})
    with pytest.raises(TfrawError, match="cut the series into windows"):
        load_dataset(rows)


@pytest.mark.parametrize("as_table", [False, True])
def test_timestamps_keep_their_differences(as_table):
    x = np.c_[SIZE, 1.76e9 + N / 8]
    dataset = load_dataset(table(t=x[:, 1]) if as_table else (x, LABEL))
    assert np.diff(sorted(x[1] for x, _ in contents(dataset))).tolist() == [1 / 8] * 39


def test_a_text_beside_features_is_asked_about():
    rows = table(review=[f"the soup of day {n} was fine" for n in N])
    with pytest.raises(TfrawError, match=r"`text_column=review`.*`ignore_columns=review`"):
        load_dataset(rows)


def test_a_column_of_splits_is_named_as_unused():
    notes = load_dataset(table(Usage=np.where(N < 30, "Training", "PublicTest"))).notes
    assert "left out Usage: the file's own split is not used; tfraw draws another" in notes


def test_a_row_that_may_be_totals_is_asked_about():
    with pytest.raises(TfrawError, match=r"'Grand Total' in data row 40: remove"):
        load_dataset(table(shop=[*"abc" * 13, "Grand Total"]).iloc[:, ::-1])


def test_splits_are_no_classes(tmp_path):
    write_images(tmp_path, IMAGES, ["train", "valid", "test"] * 4)
    with pytest.raises(TfrawError, match="a table of file names and labels"):
        load_dataset(tmp_path)


def test_ids_name_images_without_their_suffix(tmp_path):
    write_images(tmp_path, IMAGES, ["train"] * 12)
    path = write_table(tmp_path / "labels.csv", enumerate(LABEL[:12]), ["id", "breed"])
    assert contents(load_dataset(path)) == sorted(
        zip(IMAGES[..., None].tolist(), LABEL[:12], strict=True)
    )
