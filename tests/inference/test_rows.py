"""Later rows meet a run's columns by name, and what cannot be matched is said."""

import numpy as np
import pandas as pd
import pytest

import tfraw
from tfraw import TfrawError
from tfraw.errors import TfrawWarning

N = np.arange(60)
ROWS = pd.DataFrame(
    {
        "GuestId": 500 + N,
        "age": N % 7 / 2,
        "fare": N % 11 * 9.5,
        "sex": np.where(N % 3, "male", "female"),
        "children": np.array(["0", "1", "2", "1", "0", "3+"])[N % 6],
        "stayed": N % 2,
    }
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {"label_column": "stayed", "keep_columns": "children", "steps": 20, "mode": "eager"}
    with pytest.warns(TfrawWarning, match="children: 4 categories"):
        return tfraw.train(tmp_path_factory.mktemp("run"), dataset=ROWS, **settings)


def test_a_column_that_is_left_over_is_not_taken_for_the_label(run):
    unlabelled = ROWS.drop(columns=["stayed", "GuestId"]).assign(fold=N // 30)
    with pytest.raises(TfrawError, match="no column 'stayed'"):
        tfraw.evaluate(run, dataset=unlabelled)
    renamed = ROWS.rename(columns={"stayed": "label"})
    assert tfraw.evaluate(run, dataset=renamed).loss == tfraw.evaluate(run, dataset=ROWS).loss


def test_one_row_goes_by_its_names(run):
    (expected,) = tfraw.predict(run, ROWS[4:5])
    row = ROWS.iloc[4]
    for given in (row, row[::-1], row.to_dict()):
        assert tfraw.predict(run, given)[0].guesses == expected.guesses


def test_ids_in_the_index_reach_the_submission(run, tmp_path):
    tfraw.predict(run, ROWS.set_index("GuestId"), submission=tmp_path / "s.csv")
    assert pd.read_csv(tmp_path / "s.csv").GuestId.tolist() == ROWS.GuestId.tolist()


@pytest.mark.parametrize("use", [tfraw.predict, lambda run, x: tfraw.evaluate(run, dataset=x)])
def test_unseen_words_are_named(run, use):
    with pytest.warns(TfrawWarning, match="'sex' has 'f', 'm', which training never saw"):
        use(run, ROWS.assign(sex=ROWS.sex.str[0]))


@pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
def test_a_submission_has_a_column_for_each_value_and_keeps_the_rows_numbers(tmp_path):
    rows = ROWS[["age", "fare"]].assign(u=-9 - ROWS.age, v=-99 - ROWS.fare)
    settings = {"label_column": "u,v", "task": "regress", "steps": 1, "mode": "eager"}
    run = tfraw.train(tmp_path / "run", dataset=rows, **settings)
    (tmp_path / "new.csv").write_text("age,fare\n1,1\n,\n3,3\n")
    predictions = tfraw.predict(run, tmp_path / "new.csv", submission=tmp_path / "s.csv")
    written = pd.read_csv(tmp_path / "s.csv")
    assert written.Id.tolist() == [1, 3]
    np.testing.assert_allclose(written[["u", "v"]], [p.value for p in predictions], rtol=1e-6)
