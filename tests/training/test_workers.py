import json
import socket

import pytest

from tfraw.errors import TfrawError, TfrawWarning
from tfraw.training.distributed import workers

TWO = {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}


def config(cluster, role="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not set"),
        ("{'cluster': 1}", "enclosed in double quotes"),
        ("[]", "No such job"),
        (json.dumps({"cluster": TWO}), "No such job"),
        (config({"worker": "127.0.0.1:1"}), "must be a list"),
        (config(TWO, index=2), "No task with index 2"),
        (config({"worker": ["127.0.0.1"]}), "'127.0.0.1' is not host:port"),
        (config({"worker": ["127.0.0.1:65536"]}), "out of range"),
        (config({"worker": ["127.0.0.1:1"] * 2}), "different host:port"),
        (config({**TWO, "ps": ["127.0.0.1:3"]}), 'only the jobs "worker"'),
        (config({"chief": TWO["worker"]}, "chief"), 'a single "chief"'),
    ],
)
def test_a_bad_tf_config_is_explained(command, monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    ran = command("--strategy=multi_worker")
    assert ran.status == 1
    assert 'needs a TF_CONFIG like {"cluster"' in ran.err
    assert message in ran.err


def test_the_chief_is_the_named_one_or_else_the_first_worker(monkeypatch):
    with_chief = {**TWO, "chief": ["127.0.0.1:3"]}
    for text, is_chief in (
        (config(TWO), True),
        (config(with_chief), False),
        (config(with_chief, "chief"), True),
    ):
        monkeypatch.setenv("TF_CONFIG", text)
        assert workers.from_environment().is_chief == is_chief


def test_a_worker_that_never_starts_and_a_port_in_use_are_named(monkeypatch):
    monkeypatch.setattr(workers, "_MENTION_SECONDS", 0)
    monkeypatch.setattr(workers, "_GIVE_UP_SECONDS", 0.3)
    with socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))  # taken, but not listening
        with socket.create_server(("127.0.0.1", 0)) as taken:
            own, other = (f"127.0.0.1:{each.getsockname()[1]}" for each in (taken, absent))
            with pytest.raises(TfrawError, match=f"cannot listen as {own}"):
                workers.wait_for_all(workers.Workers((own, other), 0))
        with (
            pytest.warns(TfrawWarning, match=f"still waiting for {other}"),
            pytest.raises(TfrawError, match=f"{other} did not start"),
        ):
            workers.wait_for_all(workers.Workers((own, other), 0))
