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

from tfraw.config.settings import COUNT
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
    def of(cls, values: list[float]) -> "Spread":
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
    within_noise: bool = False  # of the first variant


@dataclass(frozen=True)
class Comparison:
    """Variants from best to worst on validation; one that diverged on any seed comes last."""

    run_dir: Path
    variants: list[Variant]
    plot: Path


def compare(
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    **settings: Any,
) -> Comparison:
    """`compare({"activation": ["relu", "sigmoid"]}, model="mlp")`: every combination, three seeds.

    The trials train in worker processes, `jobs` at once. Calling it again goes on where it stopped.
    """
    COUNT.check("jobs", jobs)
    path, trials = lay_out(vary, seeds, run_dir, settings)
    for _ in train_all([trial for trial in trials if not trial.is_over], jobs):
        pass
    return sum_up(path, trials)


def sum_up(path: Path, trials: list[Trial]) -> Comparison:
    """Rank finished trials, and draw their curves."""
    groups = {
        name: list(group) for name, group in itertools.groupby(trials, lambda trial: trial.variant)
    }
    variants = sorted(itertools.starmap(_variant, groups.items()), key=_rank)
    best = variants[0].validation_accuracy
    if best:
        examples = groups[variants[0].name][0].folder.read_config().examples("validation")
        variants[1:] = [
            replace(each, within_noise=within_noise(best, each.validation_accuracy, examples))
            if each.validation_accuracy and not each.diverged
            else each
            for each in variants[1:]
        ]
    histories = {
        each.name + " (diverged)" * bool(each.diverged): [
            t.folder.read_metrics() for t in groups[each.name] if not t.divergence
        ]
        for each in variants
    }
    curves_together(histories).savefig(path / "curves.png")
    return Comparison(path, variants, path / "curves.png")


def within_noise(best: Spread, other: Spread, examples: int) -> bool:
    """Whether another draw of seeds, or of validation examples, could well undo the difference.

    The seeds are judged by Welch's t-test at 5%, and the examples by the standard error of an
    accuracy. With one seed that is all there is to go on, and it takes two for each side.
    """
    difference = abs(best.mean - other.mean)
    sampling_error = math.sqrt(best.mean * (1 - best.mean) / examples)
    if best.deviation is None or other.deviation is None:
        return difference <= 2 * math.sqrt(2) * sampling_error
    if difference <= sampling_error or not (best.deviation or other.deviation):
        return difference <= sampling_error
    seeds = (value for s in (best, other) for value in (s.mean, s.deviation, len(s.values)))
    return bool(stats.ttest_ind_from_stats(*seeds, equal_var=False).pvalue >= 0.05)


def _variant(name: str, trials: list[Trial]) -> Variant:
    variant = Variant(
        name, [t.folder.path for t in trials], [t.divergence for t in trials if t.divergence]
    )
    results = [result for trial in trials if (result := trial.folder.read_result())]
    if not results:
        return variant
    measures = ("train_seconds", "validation_accuracy", "test_accuracy")
    spreads: dict[str, Any] = {
        m: Spread.of([getattr(result, m) for result in results]) for m in measures
    }
    return replace(variant, parameters=results[0].parameters, **spreads)


def _rank(variant: Variant) -> tuple[bool, float]:
    accuracy = variant.validation_accuracy.mean if variant.validation_accuracy else 0
    return bool(variant.diverged), -accuracy
