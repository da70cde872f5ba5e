"""Kill a run, starve it of disk, and cut its pipes. KILLS sets the number of kills."""

import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from dataclasses import replace

import psutil
import pytest

import tfraw
from tests.fixtures import MAIN, assert_same_weights, in_a_process
from tfraw.runs.folder import RunFolder

KILLS = int(os.environ.get("KILLS", "6"))
# A checkpoint after every chunk, so that much of the time goes on writing them.
FLAGS = [
    "--layers=dense256,batch_norm,relu,dropout0.2",
    "--mode=graph",
    "--max_examples=500",
    "--validate_every=20",
    "--checkpoint_seconds=0",
]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or limits")


def start(*arguments, **options):
    return subprocess.Popen(
        [*MAIN, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_same_run(run, other):
    assert_same_weights(run, other)
    first, second = (
        [replace(row, seconds=0) for row in RunFolder(each).read_metrics()] for each in (run, other)
    )
    assert first == second
    assert RunFolder(run).read_layers() == RunFolder(other).read_layers()


def test_killed_at_random_moments_it_ends_as_the_unbroken_run(tmp_path):
    run, chance, moments = tmp_path / "run", random.Random(0), Counter()
    arguments = [*FLAGS, f"--steps={100 * KILLS}", f"--run_dir={run}"]
    partial = run / "checkpoints" / "ckpt-partial"
    for kill in range(KILLS):
        with start(*arguments, "--resume") as process:
            if kill % 3 == 0:
                moment = "in start-up"
                time.sleep(chance.uniform(0, 4))
            else:
                assert process.stdout.readline(), process.stderr.read()
                moment = "in training"
                time.sleep(chance.uniform(0, 0.2))
            if kill % 3 == 2:  # wait for a checkpoint to be half written
                while process.poll() is None and not partial.exists():
                    pass
            assert process.poll() is None, process.stderr.read()
            process.kill()
        is_half_written = moment == "in training" and partial.exists()
        moments["in a checkpoint write" if is_half_written else moment] += 1
    assert in_a_process(*arguments, "--resume").returncode == 0
    assert in_a_process(*arguments, f"--run_dir={tmp_path / 'unbroken'}").returncode == 0
    assert_same_run(run, tmp_path / "unbroken")
    print(f"\n{KILLS} kills: {dict(moments)}")


@posix_only
def test_a_failed_write_is_explained_and_the_last_checkpoint_stays_whole(tmp_path):
    import resource

    run = tmp_path / "run"
    assert in_a_process(*FLAGS, "--steps=20", f"--run_dir={run}").returncode == 0
    ran = in_a_process(
        "--resume",
        "--steps=40",
        f"--run_dir={run}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert ran.returncode == 1
    assert "could not write" in ran.stderr
    assert "Traceback" not in ran.stderr
    with pytest.warns(tfraw.errors.TfrawWarning, match="has not finished"):
        assert tfraw.open_run(run).step == 20
    assert tfraw.train(run, resume=True).steps == 40


@posix_only
@pytest.mark.parametrize("delay", [1.0, 2.0])
def test_ctrl_c_during_start_up_shows_no_traceback(delay):
    def as_in_a_terminal():  # a shell's background jobs inherit an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start("profile", "--model=cnn", preexec_fn=as_in_a_terminal) as process:
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, "interrupted\n")


@pytest.mark.parametrize("arguments", [["models"], ["explain", "lstm"]])
def test_a_closed_pipe_shows_no_traceback(arguments):
    with start(*arguments) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


def test_memory_stays_flat_over_100_000_steps(tmp_path):
    training = tfraw.Training(
        tfraw.prepare(tmp_path, model="logistic", steps=100_000, validate_every=1000)
    )
    megabytes = [
        psutil.Process().memory_info().rss / 1e6 for event in training if event.step > 20_000
    ]
    half = len(megabytes) // 2
    assert min(megabytes[-half // 4 :]) - min(megabytes[: half // 4]) < 30


def test_memory_stays_flat_over_a_comparison_of_30_trials_under_runpy(tmp_path):
    flags = ["--model=mlp", "--vary=activation=relu,tanh", "--seeds=15", "--steps=5", "--jobs=1"]
    host = f"""if True:
        import runpy, sys
        sys.argv[1:] = {["compare", *flags, "--max_examples=100"]}
        try:
            runpy.run_path({MAIN[1]!r}, run_name="__main__")
        except SystemExit:
            print("the host goes on")"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([MAIN[0], "-c", host], cwd=tmp_path, **pipes) as process:
        megabytes = [
            sum(each.memory_info().rss for each in (process, *process.children())) / 1e6
            for line in process.stderr
            if line.startswith("trial")
        ]
        assert re.search("deviation of 15 seeds.*the host goes on", process.stdout.read(), re.S)
    assert len(megabytes) == 30
    # A leak raises the floor; garbage only adds to it. At trials 0 and 20 no worker has started.
    assert min(megabytes[21:]) - min(megabytes[1:10]) < 30


@posix_only
@pytest.mark.filterwarnings("ignore:.*has not finished")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, 9])
def test_a_stopped_comparison_leaves_no_worker_and_no_traceback(tmp_path, number):
    flags = ["--model=logistic", "--vary=batch_size=8,9", "--steps=100000000", "--jobs=2"]
    with start("compare", *flags, f"--run_dir={tmp_path}", start_new_session=True) as process:
        while len(list(tmp_path.glob("*/*/checkpoints/ckpt-0.index"))) < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        _, errors = process.communicate(timeout=60)  # the workers hold these pipes too
    assert "Traceback" not in errors
    if number != 9:
        assert process.returncode == 128 + number
        assert all(tfraw.open_run(run).step for run in tmp_path.glob("*/seed-*"))
