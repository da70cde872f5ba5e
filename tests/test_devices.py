"""What differs on a GPU or in a container, with stand-ins for both."""

import os

import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits
from tfraw import TfrawError, devices, memory
from tfraw.errors import TfrawWarning
from tfraw.study import profile

TRAIN = ("--model=logistic", "--mode=graph", "--steps=1", "--max_examples=50")


@pytest.mark.skipif(os.name != "posix" or devices.has_gpu(), reason="needs a shell, and no GPU")
def test_a_run_names_its_device_and_an_idle_gpu_once(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "\ndevice: CPU\n" in command(*TRAIN).err
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla T4'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert command(*TRAIN).err.count('pip install ".[gpu]"') == 1


def test_running_out_of_memory_is_explained(command, monkeypatch):
    def exhausted(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr("tfraw.training.runner.StepRunner.run", exhausted)
    assert "ran out of memory; lower --batch_size" in command(*TRAIN).err


def test_profile_lists_no_launch_times_as_kernel_times(monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(profile, "_SECONDS", 0.01)
    with pytest.warns(TfrawWarning, match="only their launch"):
        found = tfraw.profile(model="logistic", dataset=digits())
    assert (found.kernels, found.layers) == ([], {})
    assert found.step_ms > 0


@pytest.mark.parametrize(
    ("line", "folder", "limit", "use", "cache"),
    [
        ("0::/", "", "memory.max", "memory.current", "inactive_file"),
        ("0::/class/ann", "class", "memory.max", "memory.current", "inactive_file"),
        (
            "4:memory:/docker/1f",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, line, folder, limit, use, cache):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (group := tmp_path / folder).mkdir(exist_ok=True)
    for name, text in {limit: "5000", use: "3000", "memory.stat": f"anon 7\n{cache} 500"}.items():
        (group / name).write_text(f"{text}\n")
    memory.require(2500, "this", "")
    with pytest.raises(TfrawError, match="of memory"):
        memory.require(2501, "this", "")
    (group / limit).write_text("max\n")
    memory.require(2501, "this", "")
