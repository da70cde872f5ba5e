import functools
import json
import re
import signal
import subprocess
import sys

import pytest

from tests.fixtures import MAIN, ROOT, in_a_process
from tfraw import RECIPES
from tfraw.cli import COMMANDS, flags, terminal
from tfraw.config.overrides import resolve


def test_training_prints_the_assignments_lines_and_none_of_tensorflows(tmp_path):
    ran = in_a_process("--model=logistic", "--steps=300", cwd=tmp_path)
    lines = ran.stdout.splitlines()
    assert [
        re.fullmatch(r"step (\d+), validation accuracy 0\.\d{3}", line)[1] for line in lines[:3]
    ] == ["0", "250", "300"]
    assert re.fullmatch(r"test accuracy 0\.[89]\d{3}", lines[-1])
    assert not re.search(r"oneDNN|cuda|absl|WARNING|XLA|\x1b", ran.stderr)
    assert (tmp_path / "runs/logistic-1/result.json").is_file()


def test_keras_is_not_loaded_until_your_own_file_asks_for_it(tmp_path):
    source = (ROOT / "examples/my_net.py").read_text(encoding="utf-8")
    asks = "import sys\nassert 'keras' not in sys.modules\nprint(tf.keras.optimizers.SGD)\n"
    (tmp_path / "net.py").write_text(source + asks, encoding="utf-8")
    ran = in_a_process("summary", "--model=net.py:MyNet", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert "keras.src.optimizers.sgd.SGD" in ran.stdout


def test_json_prints_the_result_and_a_flagfile_is_read(command, tmp_path):
    (tmp_path / "flags").write_text("--model=six_conv\n--sample_size=100\n--max_examples=300\n")
    ran = command("train", "--flagfile=flags", "--json", "--run_dir=run")
    result = json.loads(ran.out)
    assert result == json.loads((tmp_path / "run/result.json").read_text())
    assert "--layers=conv32x3,relu" in ran.err
    six = json.loads(command("evaluate", "run", "--json").out)["classes"][1]
    assert (six["label"], six["precision"], six["recall"]) == (
        "6",
        result["test_precision"],
        result["test_recall"],
    )


@pytest.mark.parametrize(
    "words", ["--json models", "--verbose --json models", "--noverbose models --json"]
)
def test_flags_may_come_before_the_command(command, words):
    assert json.loads(command(*words.split()).out)[0]["name"] == "logistic"


def test_a_flags_value_is_never_taken_for_the_command(command):
    assert "unknown model 'models'" in command("--model", "models").err
    assert "parameters" in command("--model", "logistic", "summary").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flagfile_as_windows_saves_it(command, tmp_path, encoding):
    (tmp_path / "flags").write_bytes("--json \r\n\r\n# é\r\n".encode(encoding))
    ran = command("--flagfile", "flags", "models")
    assert "save it as UTF-8" in ran.err if encoding == "utf-16" else json.loads(ran.out)


def test_a_flagfile_is_utf8_under_a_windows_code_page(tmp_path, monkeypatch):
    (tmp_path / "flags").write_text("--prompt=café\n", encoding="utf-8-sig")
    words = [f"--flagfile={tmp_path / 'flags'}", "naïve"]
    with monkeypatch.context() as patch:
        patch.setattr("locale.getpreferredencoding", lambda _: "cp1252")
        patch.setattr("builtins.open", functools.partial(open, encoding="cp1252"))
        read = flags.with_files_read(words)
    assert read == ["--prompt=café", "naïve"]


def test_evaluate_repeats_the_result(command, mlp_run):
    result = json.loads((mlp_run / "result.json").read_text())
    scores = json.loads(command("evaluate", mlp_run, "--json").out)
    assert (scores["loss"], scores["accuracy"]) == (result["test_loss"], result["test_accuracy"])
    ones, row, column = (
        scores["classes"][1],
        scores["confusion"][1],
        [row[1] for row in scores["confusion"]],
    )
    assert (ones["examples"], ones["recall"], ones["precision"]) == (
        1135,
        row[1] / 1135,
        row[1] / sum(column),
    )
    assert command("evaluate", mlp_run).out.endswith(
        f"test accuracy {result['test_accuracy']:.4f}\n"
    )


def test_accurate_warps_only_mnist_unless_asked():
    assert resolve(model="accurate").rotate == 10
    other = resolve(model="accurate", dataset="clothes/", shift=1)
    assert (other.shift, other.rotate, other.scale) == (1, 0, 0)


def test_models_lists_every_recipe(command):
    assert [model["name"] for model in json.loads(command("models", "--json").out)] == list(RECIPES)
    assert "--layers=conv32x5,pool2,relu,dropout0.2,dense128,relu" in command("models").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--steps=0", "--steps is 0"),
        ("--steps=ten", "--steps is 'ten'"),
        ("--steps", "Missing value for flag --steps"),
        ("--flip=maybe", "--flip is 'maybe'"),
        ("--noflip=true", "does not take an argument"),
        ("--batch_size=-1", "--batch_size is -1"),
        ("--learning_rate=nan", "--learning_rate is nan"),
        ("--steps=5 --epochs=1", "give one"),
        ("--model=cnm", "did you mean 'cnn'"),
        ("--step=5", "use --steps"),
        ("trian", "did you mean 'train'"),
        ("--activation=sigmod", "did you mean 'sigmoid'"),
        ("--filters=32", "two whole numbers"),
        ("--model=mlp --filters=8,8", "--filters applies to cnn, not to mlp"),
        ("--model=mlp --hidden=64,32", "--layers="),
        ("--model=mlp --hidden=2000000000", "GB of memory"),
        ("--momentum=0.9", "does not apply to adam"),
        ("--shift=28", "out of its 28 pixels"),
        ("--max_length=9", "applies to words and characters"),
        ("--model=six_conv --target_class=66", "did you mean '6'"),
        ("--model=char_lstm", "--dataset=book.txt"),
        ("--resume", "needs the --run_dir"),
        ("--resume --run_dir=nowhere", "nowhere is not a folder"),
        ("--run_dir=taken", "taken is not empty"),
        ("--run_dir=taken/notes.txt/run", "cannot write a run"),
        ("--flagfile=missing", "missing"),
        ("--flagfile", "cannot read --flagfile"),
        ("evaluate", "RUN is missing"),
        ("evaluate taken", "has no config.json"),
        ("evaluate taken --steps=3", "--steps does not apply to evaluate"),
        ("models cnn", "unexpected argument 'cnn'"),
    ],
)
def test_nonsense_gets_one_clear_message_before_any_work(command, tmp_path, arguments, message):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").write_text("mine")
    ran = command(*arguments.split())
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (1, "", 1)
    assert message in ran.err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "taken"]


def test_help_models_and_mistakes_need_no_tensorflow():
    calls = [
        ["--help"],
        ["models"],
        ["--steps=0"],
        ["--activation=rleu"],
        *([name, "--help"] for name in COMMANDS),
    ]
    script = f"import sys, tfraw.cli; list(map(tfraw.cli.main, {calls}))"
    script += "; sys.exit('tensorflow' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True).returncode
        == 0
    )


def test_help_is_about_the_chosen_command(command):
    about = command("--help").out
    assert about.index("\nOptimization:") < about.index("--learning_rate:") < about.index("\nRun:")
    assert all(f"\n  {name} " in about for name in COMMANDS)
    assert "one_cycle" in about
    assert "--learning_rate" not in command("evaluate", "--help").out


def test_ctrl_c_saves_and_says_how_to_go_on(command, tmp_path):
    arguments = ["--model=logistic", "--mode=graph", "--steps=100000000", "--run_dir=run"]
    with subprocess.Popen(
        [*MAIN, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any(line.startswith("step 250") for line in process.stdout)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "--run_dir=run --resume" in errors
    assert "Traceback" not in errors
    step = int(re.search(r"stopped at step (\d+)", errors)[1])
    assert json.loads(command("evaluate", "run", "--json").out)["step"] == step


def test_ctrl_c_in_the_middle_of_another_command_shows_no_traceback(command, mlp_run, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tfraw.training.scoring.Evaluator.score", interrupted)
    ran = command("evaluate", mlp_run)
    assert (ran.status, ran.out, ran.err) == (130, "", "interrupted\n")


def test_users_text_cannot_steer_the_terminal(capsys):
    terminal.say_table(["class"], [["[red]\x1b[2J"]])
    assert "[red]\\x1b[2J" in capsys.readouterr().out
