import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfraw
from tests.fixtures import digits
from tfraw.models import MLP
from tfraw.study.comparisons import jobs
from tfraw.study.comparisons.jobs import Cost
from tfraw.study.comparisons.trials import lay_out


def chosen(seconds, cores=2, gigabytes=100, gpu=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs.loky, "cpu_count", lambda: cores)
        patch.setattr(jobs.memory, "free_bytes", lambda: gigabytes * 1e9)
        patch.setattr(jobs.shutil, "which", lambda _: gpu)
        return jobs.fastest([Cost(each, 2e9) for each in seconds])


@pytest.mark.parametrize(
    ("seconds", "machine", "expected"),
    [
        ([100] * 6, {}, 2),
        ([100] * 3, {}, 1),  # the third would run on one core of the two
        ([1, 1, 1, 100, 100, 100], {}, 1),
        ([0.1] * 3, {}, 2),  # they are mostly tracing
        ([100] * 6, {"cores": 12}, 6),
        ([100] * 6, {"gigabytes": 3}, 1),
        ([100] * 6, {"gpu": "/usr/bin/nvidia-smi"}, 1),
    ],
)
def test_trials_go_side_by_side_only_where_that_ends_sooner(seconds, machine, expected):
    assert chosen(seconds, **machine) == expected


@given(st.lists(st.floats(0, 1e4), min_size=1, max_size=40), st.integers(1, 64), st.integers(0, 99))
def test_there_is_a_core_a_trial_and_memory_for_each_job(seconds, cores, gigabytes):
    most = min(cores, len(seconds), gigabytes // 2)
    assert 1 <= chosen(seconds, cores, gigabytes) <= max(1, most)


def test_a_cost_follows_the_network_and_the_length():
    def cost(**settings):
        return jobs.cost_of(tfraw.prepare(dataset=digits(), **settings))

    short, long, deep = cost(model="mlp", steps=10), cost(model="mlp", steps=30), cost(steps=10)
    assert long.seconds == pytest.approx(3 * short.seconds)
    assert deep.seconds / short.seconds == pytest.approx(13.9e6 / 0.4e6, rel=0.02)  # by hand
    assert cost(model=MLP, steps=10) is None


def test_a_comparison_keeps_its_jobs_until_told_otherwise(tmp_path):
    def jobs_of(given):
        return lay_out({"steps": [1, 2]}, 1, tmp_path, {"dataset": digits()}, given)[2]

    assert [jobs_of(given) for given in (7, None, 1, None)] == [7, 7, 1, 1]
