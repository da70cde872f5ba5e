import pytest

import tfraw
from tests.fixtures import digits
from tfraw import devices
from tfraw.models import MLP
from tfraw.study.comparisons import jobs
from tfraw.study.comparisons.trials import lay_out

GB = 10**9


@pytest.mark.parametrize(
    ("sizes", "cores", "free", "expected"),
    [
        ([2 * GB] * 6, 2, 100 * GB, 2),
        ([2 * GB] * 6, 12, 100 * GB, 6),
        ([GB, GB, GB, 3 * GB], 12, 7 * GB, 2),
        ([2 * GB] * 6, 2, GB, 1),
        ([GB, None], 2, 100 * GB, 1),
    ],
)
def test_each_job_has_a_core_a_trial_and_memory(monkeypatch, sizes, cores, free, expected):
    monkeypatch.setattr(jobs.loky, "cpu_count", lambda: cores)
    monkeypatch.setattr(jobs.memory, "free_bytes", lambda: free)
    assert jobs.most_at_once(sizes) == expected


def test_a_trials_memory_follows_its_network(monkeypatch):
    def size(**settings):
        return jobs.memory_of(tfraw.prepare(dataset=digits(), batch_size=1, **settings))

    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    more = size(model="mlp", hidden=2000) - size(model="mlp", hidden=1000)
    assert more == pytest.approx(20 * 1000 * (784 + 1 + 10), rel=0.01)  # five copies of each weight
    assert size(model=MLP) is None
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    assert size(model="logistic") is None


def test_a_comparison_keeps_its_jobs_until_told_otherwise(tmp_path):
    def jobs_of(given):
        return lay_out({"steps": [1, 2]}, 1, tmp_path, {"dataset": digits()}, given)[2]

    assert [jobs_of(given) for given in (7, None, 1, None)] == [7, 7, 1, 1]
