import json

import pytest

from tfraw.training import workers

TWO = {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}


def config(cluster, role="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not set"),
        ("{'cluster': 1}", "is not JSON"),
        ("[]", 'needs a "cluster"'),
        (config(TWO, index=2), "worker 2, and the cluster has no such member"),
        (config({"worker": ["127.0.0.1"]}), "host:port"),
        (config({"worker": ["127.0.0.1:1"] * 2}), "different host:port"),
        (config({**TWO, "ps": ["127.0.0.1:3"]}), "a job 'ps'"),
    ],
)
def test_a_bad_tf_config_is_explained(command, monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    assert message in command("--strategy=multi_worker").err


def test_the_chief_is_the_named_one_or_else_the_first_worker(monkeypatch):
    with_chief = {**TWO, "chief": ["127.0.0.1:3"]}
    for text, is_chief in (
        (config(TWO), True),
        (config(with_chief), False),
        (config(with_chief, "chief"), True),
    ):
        monkeypatch.setenv("TF_CONFIG", text)
        assert workers.from_environment().is_chief == is_chief
