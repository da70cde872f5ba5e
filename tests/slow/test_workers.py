"""Two logical devices, and two worker processes on loopback, train as one device does."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest

import tfraw
from tests.fixtures import MAIN, ROOT, weights_of

# An odd batch, and everything that could go wrong across replicas. SGD, because Adam would blow
# the rounding in a zero gradient up to a whole step.
SETTINGS = {
    "layers": "conv4x3,batch_norm,tanh,avg_pool2,dropout0.3",
    "optimizer": "sgd",
    "momentum": 0.5,
    "clip_norm": 0.5,
    "l2": 0.01,
    "shift": 1.0,
    "batch_size": 13,
    "max_examples": 101,
    "validate_every": 20,
}
FLAGS = [f"--{name}={value}" for name, value in SETTINGS.items()]
TWO_DEVICES = """
import sys, tfraw.cli, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
"""


def assert_trained_as_one_device(run, folder):
    result = json.loads((run / "result.json").read_text())
    alone = tfraw.train(folder, steps=result["steps"], **SETTINGS)
    for found, expected in zip(weights_of(run).values(), weights_of(alone).values(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert result["test_loss"] == pytest.approx(alone.test_loss, rel=1e-4)


@pytest.fixture
def launch():
    started = []

    def two_workers(*flags, folders):
        with (
            socket.create_server(("127.0.0.1", 0)) as one,
            socket.create_server(("127.0.0.1", 0)) as two,
        ):
            addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]
        for index, folder in enumerate(folders):
            config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
            arguments = [*MAIN, "--strategy=multi_worker", f"--run_dir={folder}", *flags]
            environment = {**os.environ, "TF_CONFIG": json.dumps(config)}
            started.append(
                subprocess.Popen(
                    arguments,
                    env=environment,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
        return started[-2:]

    yield two_workers
    for process in started:
        process.kill()
        process.communicate()


def assert_succeed(processes):
    for process in processes:
        _, errors = process.communicate(timeout=180)
        assert process.returncode == 0, errors


def test_two_devices_and_then_one(tmp_path):
    flags = [*FLAGS, "--steps=30", "--strategy=mirrored", f"--run_dir={tmp_path / 'run'}"]
    arguments = [sys.executable, "-c", TWO_DEVICES + "sys.exit(tfraw.cli.main())", *flags]
    ran = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, timeout=180)
    assert "2 replicas" in ran.stderr
    assert ran.returncode == 0, ran.stderr
    tfraw.train(tmp_path / "run", resume=True, steps=40, strategy="one_device")
    assert_trained_as_one_device(tmp_path / "run", tmp_path / "alone")


def test_two_devices_regress_as_one_does_and_obey_plain(tmp_path):
    script = """
import numpy as np
from tfraw.tuned import updates

updates._LARGE = 1
x = np.random.default_rng(0).normal(size=[200, 3])
settings = dict(layers="dense8,tanh", task="regress", dataset=(x, x[:, :2] ** 2), steps=30)
errors = [
    tfraw.train(strategy=strategy, batch_size=13, mode="graph", **settings).test_rmse
    for strategy in ("mirrored", "one_device")
]
np.testing.assert_allclose(*errors, rtol=1e-4)

for plain in (False, True):
    training = tfraw.Training(tfraw.prepare(strategy="mirrored", plain=plain, **settings))
    runner = training.runner
    arguments = runner.arguments(runner.batches(training.dataset.train).take(1), False)
    graph = runner.compiled.get_concrete_function(*arguments).graph
    kinds = [op.type for op in graph.get_operations()]
    print(training.cluster.replicas, kinds.count("StatefulPartitionedCall"))
"""
    arguments = [sys.executable, "-c", TWO_DEVICES + script]
    ran = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert ran.stdout == "2 2\n2 0\n", ran.stderr


def test_two_workers_of_whom_only_the_chief_writes(launch, tmp_path):
    assert_succeed(launch(*FLAGS, "--steps=30", folders=[tmp_path / "run", tmp_path / "other"]))
    assert not (tmp_path / "other").exists()
    assert_trained_as_one_device(tmp_path / "run", tmp_path / "alone")


@pytest.mark.parametrize(("victim", "fate"), [(0, "kill"), (1, "kill"), (1, "suspend")])
def test_when_a_worker_is_lost_the_other_ends_and_the_run_resumes(launch, tmp_path, victim, fate):
    folders = [tmp_path / "run"] * 2
    workers = launch(*FLAGS, "--steps=100", "--checkpoint_seconds=0.2", folders=folders)
    assert any(line.startswith("step 40") for line in workers[0].stdout)
    getattr(psutil.Process(workers[victim].pid), fate)()  # suspended, it falls silent
    _, errors = workers[1 - victim].communicate(timeout=60)
    workers[victim].kill()
    assert workers[1 - victim].returncode == 1
    assert "lost touch with another worker" in errors
    assert "Traceback" not in errors
    assert_succeed(launch("--resume", folders=folders))
    assert_trained_as_one_device(tmp_path / "run", tmp_path / "alone")
