"""Train several variants over several seeds, and say which differences are real."""

import itertools
import math
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scipy import stats

from tfraw.study.comparisons.pool import train_all
from tfraw.study.comparisons.trials import Trial, lay_out
from tfraw.study.curves import curves_together


@dataclass(frozen=True)
class Spread:
    """A figure over the seeds."""

    mean: float
    deviation: float | None  # the standard deviation; one seed has none
    values: list[float]

    @classmethod
    def of(cls, values: list[float]) -> Spread:
        return cls(
            statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None, values
        )


@dataclass(frozen=True)
class Variant:
    """The figures are of the seeds that finished, and None if none did."""

    name: str
    runs: list[Path]
    diverged: list[str]  # the error of each seed that did
    parameters: int | None = None
    train_seconds: Spread | None = None
    validation_accuracy: Spread | None = None
    test_accuracy: Spread | None = None
    validation_rmse: Spread | None = None
    test_rmse: Spread | None = None
    within_noise: bool = False  # of the first variant

    def score(self, split: str, metric: str) -> Spread | None:
        spread: Spread | None = getattr(self, f"{split}_{metric}")
        return spread


@dataclass(frozen=True)
class Comparison:
    """Variants from best to worst on validation; one that diverged on any seed comes last."""

    run_dir: Path
    metric: str
    variants: list[Variant]
    plot: Path


def compare(
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    **settings: Any,
) -> Comparison:
    """`compare({"activation": ["relu", "sigmoid"]}, model="mlp")`: every combination, three seeds.

    The trials train in worker processes, `jobs` at once; unset, one a core, if memory allows.
    Calling it again goes on where it stopped.
    """
    path, trials, jobs = lay_out(vary, seeds, run_dir, settings, jobs)
    for _ in train_all([trial for trial in trials if not trial.is_over], jobs):
        pass
    return sum_up(path, trials)


def sum_up(path: Path, trials: list[Trial]) -> Comparison:
    """Rank finished trials, and draw their curves."""
    groups = {
        name: list(group) for name, group in itertools.groupby(trials, lambda trial: trial.variant)
    }
    config = trials[0].folder.read_config()
    metric = config.preprocessing.task.metric

    def rank(variant: Variant) -> tuple[bool, float]:
        score = variant.score("validation", metric.name)
        return bool(variant.diverged), -metric.sign * score.mean if score else math.inf

    variants = sorted((_variant(*group, metric.name) for group in groups.items()), key=rank)
    if best := variants[0].score("validation", metric.name):
        examples = groups[variants[0].name][0].folder.read_config().examples("validation")
        error = metric.standard_error(best.mean, examples)
        for place, each in enumerate(variants[1:], 1):
            if (score := each.score("validation", metric.name)) and not each.diverged:
                variants[place] = replace(each, within_noise=within_noise(best, score, error))
    histories = {
        each.name + " (diverged)" * bool(each.diverged): [
            t.folder.read_metrics() for t in groups[each.name] if not t.divergence
        ]
        for each in variants
    }
    curves_together(histories, metric.name).savefig(path / "curves.png")
    return Comparison(path, metric.name, variants, path / "curves.png")


def within_noise(best: Spread, other: Spread, sampling_error: float) -> bool:
    """Whether another draw of seeds, or of validation examples, could well undo the difference.

    The seeds are judged by Welch's t-test at 5%, and the examples by the standard error of the
    metric. With one seed that is all there is to go on, and it takes two for each side.
    """
    difference = abs(best.mean - other.mean)
    if best.deviation is None or other.deviation is None:
        return difference <= 2 * math.sqrt(2) * sampling_error
    if difference <= sampling_error or not (best.deviation or other.deviation):
        return difference <= sampling_error
    seeds = (value for s in (best, other) for value in (s.mean, s.deviation, len(s.values)))
    return bool(stats.ttest_ind_from_stats(*seeds, equal_var=False).pvalue >= 0.05)


def _variant(name: str, trials: list[Trial], metric: str) -> Variant:
    variant = Variant(
        name, [t.folder.path for t in trials], [t.divergence for t in trials if t.divergence]
    )
    results = [result for trial in trials if (result := trial.folder.read_result())]
    if not results:
        return variant
    measures = ("train_seconds", f"validation_{metric}", f"test_{metric}")
    spreads: dict[str, Any] = {
        m: Spread.of([getattr(result, m) for result in results]) for m in measures
    }
    return replace(variant, parameters=results[0].parameters, **spreads)
