"""The trials of a comparison: which there are, where each lives, and how to run one."""

import hashlib
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfraw.config.settings import COUNT, check_names
from tfraw.errors import TfrawError
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.study.comparisons.jobs import memory_of, most_at_once
from tfraw.study.comparisons.pickling import digest
from tfraw.training.setup import Setup, prepare, separate

_MOST_TRIALS = 10_000


@dataclass(frozen=True)
class Trial:
    """One variant with one seed: an ordinary run."""

    variant: str
    settings: Mapping[str, Any] = field(compare=False)
    folder: RunFolder

    @property
    def divergence(self) -> str | None:
        """The error that ended it, if it diverged."""
        note = self.folder.path / "diverged.txt"
        return note.read_text(encoding="utf-8") if note.exists() else None

    @property
    def is_over(self) -> bool:
        return bool(self.divergence or self.folder.read_result())

    def setup(self) -> Setup:
        return prepare(self.folder.path, self.folder.holds_run, **self.settings)

    @property
    def progress(self) -> float:
        """The share of its steps that it has validated."""
        rows = self.folder.read_metrics()
        return rows[-1].step / (self.folder.read_config().settings.steps or 1) if rows else 0


def lay_out(
    vary: Mapping[str, Sequence[Any]] | None,
    seeds: int | None,
    run_dir: str | os.PathLike[str] | None,
    settings: dict[str, Any],
    jobs: int | None = None,
) -> tuple[Path, list[Trial], int]:
    """Check a comparison, and make or find its folder. The number is of trials to train at once."""
    if jobs is not None:
        COUNT.check("jobs", jobs)
    check_names({**settings, **(vary or {})})
    run_dir = run_dir and RunFolder(run_dir).path
    saved = _read_record(Path(run_dir)) if run_dir else None
    if saved and not vary and not settings:
        vary, settings = saved["vary"], saved["settings"]
        if ".py:" in json.dumps([vary, settings]):
            raise TfrawError(
                "this comparison trains custom code, and tfraw runs no code unless you name it; "
                "repeat the whole command"
            )
    if not vary:
        raise TfrawError("there is nothing to compare; add one like `vary=activation=relu,sigmoid`")
    seeds = COUNT.check("seeds", seeds if seeds is not None else saved["seeds"] if saved else 3)
    _check(vary, seeds, settings)

    written = {
        name: [separate({name: value})[0].get(name) for value in values]
        for name, values in vary.items()
    }
    record = json.loads(json.dumps({"vary": written, "settings": separate(settings)[0]}))
    customs = [separate({**settings, **changes})[1] for changes in _grid(vary)]
    code = [digest(each[name]) for each in customs for name in each if name != "dataset"]
    record |= {"code": code} if code else {}
    # A mistake in the last variant should not wait for the first to train.
    data: list[dict[str, str]] = []
    sizes = []
    for changes in _grid(vary):
        setup = prepare(**settings, **changes)
        if (fingerprints := setup.dataset.fingerprints) not in data:
            setup.dataset.announce()
        data.append(fingerprints)
        sizes += [memory_of(setup)] * seeds
    # The same command, code and data find the same folder, and so go on where they stopped.
    name = hashlib.sha256(json.dumps([record, data], sort_keys=True).encode()).hexdigest()[:8]
    path = Path(run_dir) if run_dir else RUNS / f"compare-{name}"
    RunFolder(path).require_writable()
    if not (saved := saved or _read_record(path)):
        RunFolder(path).require_vacant()
    elif any(saved[key] != record[key] for key in ("vary", "settings")):
        raise TfrawError(f"{path} holds another comparison, {saved}; choose another `run_dir`")
    elif saved["code"] != code:
        raise TfrawError(
            f"your model or optimizer has changed since the trials in {path} were trained; "
            "choose another `run_dir`"
        )

    trials = []
    first_seed = settings.get("seed") or 0
    for number, (variant, changes) in enumerate(zip(_names(vary), _grid(vary), strict=True), 1):
        place = path / f"{number}-{re.sub(r'[^A-Za-z0-9.]+', '-', variant)[:40].strip('-.')}"
        for seed in range(first_seed, first_seed + seeds):
            folder = RunFolder(place / f"seed-{seed}")
            trials.append(Trial(variant, {**settings, **changes, "seed": seed}, folder))
        if trained := [trial for trial in trials[-seeds:] if trial.folder.holds_run]:
            trained[0].setup()  # refuses data that has changed
    path.mkdir(parents=True, exist_ok=True)
    # The number of threads changes the rounding, so a comparison goes on as it began.
    jobs = jobs or (saved["jobs"] if saved else most_at_once(sizes))
    RunFolder(path).write_json("comparison.json", {**record, "seeds": seeds, "jobs": jobs})
    return path, trials, jobs


def _grid(vary: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _names(vary: Mapping[str, Sequence[Any]]) -> list[str]:
    """Each variant's changes, and its number too where two objects go by one name."""
    names = [
        " ".join(f"{name}={_flag_value(value)}" for name, value in separate(changes)[0].items())
        for changes in _grid(vary)
    ]
    counts = Counter(names)
    return [f"{n} #{i}" if counts[n] > 1 else n or "recipe" for i, n in enumerate(names, 1)]


def _check(vary: Mapping[str, Sequence[Any]], seeds: int, settings: Mapping[str, Any]) -> None:
    count = seeds
    for name, values in vary.items():
        count *= len(values)
        if name == "seed":
            raise TfrawError("every variant runs with several seeds already; set `seeds` instead")
        if name == "task" and len({getattr(value, "name", value) for value in values}) > 1:
            raise TfrawError("tasks with different metrics cannot be ranked together")
        if name in settings:
            raise TfrawError(f"`{name}` is both fixed and varied; drop one")
        if isinstance(values, str) or len(set(map(repr, values))) < max(2, len(values)):
            raise TfrawError(
                f"`vary` needs two or more different values of {name}, and got {values}"
            )
    if count > _MOST_TRIALS:
        raise TfrawError(f"that is {count:,} trials; the most is {_MOST_TRIALS:,}")
    if settings.get("step") or "step" in vary:
        raise TfrawError("a comparison ranks runs of the built-in step; drop `step`")
    if "multi_worker" in (settings.get("strategy"), *vary.get("strategy", ())):
        raise TfrawError("a comparison runs on one machine; drop `strategy=multi_worker`")


def _read_record(path: Path) -> dict[str, Any] | None:
    if not (path / "comparison.json").is_file():
        return None
    with RunFolder(path).reading("comparison.json") as text:
        document = json.loads(text)
        needed = {key: document[key] for key in ("vary", "settings", "seeds")}
        jobs = COUNT.check("jobs", document.get("jobs", 1))
        return {"code": [], **document, **needed, "jobs": jobs}


def _flag_value(value: Any) -> str:
    """With the repeats of a deep stack counted: dense64,[dense64,relu]x30."""
    text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    repeats = r"(,.+?)\1{4,}(?=,|$)"
    return re.sub(repeats, lambda m: f",[{m[1][1:]}]x{len(m[0]) // len(m[1])}", text)
