"""Whatever happens to a run's files, it gives its true results or says what is wrong."""

import contextlib
import functools
import json
import shutil

import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import assert_same_weights, digits
from tfraw import TfrawError, ops
from tfraw.errors import TfrawWarning
from tfraw.models import MLP, Logistic
from tfraw.runs.folder import RunFolder

QUICK = {"model": "logistic", "mode": "graph", "validate_every": 10}


def train(folder, **settings):
    return tfraw.train(folder, dataset=digits(), **settings)


def cut(file):
    file.write_bytes(file.read_bytes()[:40])


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    result = train(tmp_path_factory.mktemp("patient"), **QUICK, patience=2, steps=1000)
    assert 20 < result.best_step == result.steps - 20
    return result


def assert_ends_alike(result, expected):
    assert (result.steps, result.best_step) == (expected.steps, expected.best_step)
    assert_same_weights(result, expected)


@pytest.mark.parametrize("offset", [-15, -5, 0, 1, 5, 15])
def test_patience_in_an_extended_run_is_that_of_an_unbroken_one(patient, tmp_path, offset):
    short = train(tmp_path, **QUICK, patience=2, steps=patient.best_step + offset)
    assert tfraw.open_run(short).step == short.best_step
    assert_ends_alike(train(tmp_path, resume=True, steps=1000), patient)


def test_patience_needs_no_metrics_file(patient, tmp_path):
    train(tmp_path, **QUICK, patience=2, steps=patient.best_step + 10)
    (tmp_path / "metrics.csv").unlink()
    assert_ends_alike(train(tmp_path, resume=True, steps=1000), patient)


@pytest.mark.parametrize("harm", [cut, lambda file: file.unlink()], ids=["cut", "deleted"])
@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
@pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
def test_lost_best_weights_are_refused_and_then_rebuilt(patient, tmp_path, harm, part):
    run = shutil.copytree(patient, tmp_path / "run")
    harm(run / f"checkpoints/best/ckpt-{patient.best_step}.{part}")
    with pytest.raises(TfrawError, match="`resume` rebuilds it"):
        tfraw.open_run(run)
    assert_ends_alike(train(run, resume=True), patient)


def test_no_command_uses_a_finished_run_whose_last_checkpoint_is_damaged(command, mlp_run):
    run = shutil.copytree(mlp_run, "run")
    cut(tfraw.open_run(run).folder.checkpoints / "ckpt-300.index")
    for words in ("export", "evaluate", "report", "summary", "generate", "predict x.png"):
        name, *rest = words.split()
        ran = command(name, run, *rest)
        assert (ran.status, ran.out) == (1, "")
        assert "--run_dir=run --resume rebuilds it" in ran.err
    assert command("--run_dir=run", "--resume").status == 0
    assert_same_weights(run, mlp_run)


def test_exporting_an_unfinished_run_says_which_weights_it_has(command, mlp_run, tmp_path):
    (shutil.copytree(mlp_run, tmp_path / "run") / "result.json").unlink()
    assert "not finished; these are the weights of step 300" in command("export", "run").err
    with pytest.warns(TfrawWarning, match="has not finished"):
        tfraw.open_run("run")


@pytest.mark.parametrize("name", ["metrics.csv", "layers.csv"])
def test_blank_rows_are_passed_over_and_a_short_one_is_named(patient, tmp_path, name):
    run = RunFolder(shutil.copytree(patient, tmp_path / "run"))
    before = run.read_metrics(), run.read_layers()
    header, first, *rest = (run.path / name).read_text().splitlines()
    as_a_spreadsheet_saves = "\r\n".join(["\ufeff" + header, "", first, ",,,,", *rest])
    (run.path / name).write_text(as_a_spreadsheet_saves, encoding="utf-8", newline="")
    assert (run.read_metrics(), run.read_layers()) == before

    (run.path / name).write_text("\n".join([header, first, "10,0.5", *rest, ""]))
    with pytest.raises(TfrawError, match=f"{name} is damaged.*line 3"):
        train(run.path, resume=True, steps=2000)
    assert run.read_result().steps == patient.steps


def edits_of(document):
    """The document with each value in turn removed, or replaced by one that makes no sense."""
    for key, value in document.items():
        yield {name: each for name, each in document.items() if name != key}
        inner = edits_of(value) if isinstance(value, dict) else ()
        for other in (None, "x", -1, [], ["x"], {}, *inner):
            yield {**document, key: other}


def test_an_edited_config_or_result_is_refused_by_name_or_still_works(mlp_run, tmp_path):
    run = RunFolder(shutil.copytree(mlp_run, tmp_path / "run"))
    accepted = set()
    for name, read in (("config.json", run.read_config), ("result.json", run.read_result)):
        text = (run.path / name).read_text()
        for edited in edits_of(original := json.loads(text)):
            (run.path / name).write_text(json.dumps(edited))
            with contextlib.suppress(TfrawError):
                read()
                accepted |= {key for key in original if original[key] != edited.get(key, ...)}
        (run.path / name).write_text(text)
    free_text = {"dataset", "data_dir", "label_column", "text_column", "target_class", "versions"}
    free_text |= {"ignore_columns", "keep_columns", "init_from", "freeze"}
    optional = {"validation_examples", "preprocessing", "targets"}
    assert accepted - set(json.loads(text)) == free_text | optional


def test_a_model_that_reopens_as_another_function_is_caught(tmp_path):
    build = functools.partial(MLP, hidden=8, activation=ops.sigmoid)
    result = train(tmp_path, model=build((28, 28, 1), 10), steps=5)
    with_relu = functools.partial(MLP, hidden=8)
    with pytest.raises(TfrawError, match="other outputs than it did in training"):
        tfraw.open_run(result, with_relu)
    with pytest.raises(TfrawError, match="other outputs than it did in training"):
        train(tmp_path, resume=True, model=with_relu, steps=10)
    assert tfraw.evaluate(result, digits(), model=build).loss == result.test_loss


@pytest.mark.parametrize(("old", "new"), [('"relu"', '"gelu"'), ("255.0", "250.0")])
def test_a_config_edited_into_another_function_is_caught(mlp_run, tmp_path, old, new):
    config = shutil.copytree(mlp_run, tmp_path / "run") / "config.json"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(TfrawError, match="other outputs"):
        tfraw.open_run(config.parent)


def test_a_run_whose_model_is_now_refused_still_opens(tmp_path):
    class Noisy(Logistic):
        def __call__(self, x):
            return super().__call__(x + 1e-4 * tf.random.normal(tf.shape(x)))

    with pytest.warns(TfrawWarning, match="random when it evaluates"):
        assert tfraw.open_run(train(tmp_path, model=Logistic, steps=2), Noisy).step == 2


@pytest.mark.parametrize(
    "edit", [{"learning_rate": 0.01}, {"batch_size": 7}, {"l2": 0.1}, {"momentum": 0.5}]
)
def test_a_run_does_not_resume_with_an_edited_setting(mlp_run, tmp_path, edit):
    run = shutil.copytree(mlp_run, tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(config | edit))
    ((name, value),) = edit.items()
    with pytest.raises(TfrawError, match=f"has {name} {value}.*trained with {config[name]}"):
        tfraw.train(run, resume=True, steps=310)
    assert (run / "result.json").exists()
