"""The trials of a comparison: which there are, where each lives, and how to run one."""

import gc
import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfraw.errors import DivergedError, TfrawError
from tfraw.settings import COUNT, check_names
from tfraw.training.folder import RUNS, RunFolder
from tfraw.training.job import Job, prepare, separate

_MOST_TRIALS = 10_000


@dataclass(frozen=True)
class Trial:
    """One variant with one seed: an ordinary run."""

    variant: str
    settings: Mapping[str, Any]
    folder: RunFolder

    @property
    def divergence(self) -> str | None:
        """The error that ended it, if it diverged."""
        note = self.folder.path / "diverged.txt"
        return note.read_text(encoding="utf-8") if note.exists() else None

    @property
    def is_over(self) -> bool:
        return bool(self.divergence or self.folder.read_result())

    def job(self) -> Job:
        return prepare(self.folder.path, self.folder.holds_run, **self.settings)

    def run(self, train: Callable[[Job], object]) -> None:
        """Train it to its end, from wherever it is."""
        if self.is_over:
            return
        try:
            train(self.job())
        except DivergedError as error:
            (self.folder.path / "diverged.txt").write_text(str(error), encoding="utf-8")
        gc.collect()  # traced graphs refer to themselves, and would pile up with their data


def lay_out(
    vary: Mapping[str, Sequence[Any]] | None,
    seeds: int | None,
    run_dir: str | os.PathLike[str] | None,
    settings: dict[str, Any],
) -> tuple[Path, list[Trial]]:
    """Check a comparison and make its folder, or find the folder that it already has."""
    check_names({**settings, **(vary or {})})
    saved = _read_record(Path(run_dir)) if run_dir else None
    if saved and not vary and not settings:
        vary, settings = saved["vary"], saved["settings"]
        models = [settings.get("model"), *saved["vary"].get("model", [])]
        if any(".py:" in str(model) for model in models):
            raise TfrawError(
                "this comparison trains your own model, and tfraw runs no code unless you name it; "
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
    # The same command finds the same folder, and so goes on where it stopped.
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:8]
    path = Path(run_dir) if run_dir else RUNS / f"compare-{digest}"
    RunFolder(path).require_writable()
    if not (saved := saved or _read_record(path)):
        RunFolder(path).require_vacant()
    elif {**saved, "seeds": 0} != {**record, "seeds": 0}:
        raise TfrawError(f"{path} holds another comparison, {saved}; choose another `run_dir`")

    trials = []
    first_seed = settings.get("seed") or 0
    for number, values in enumerate(itertools.product(*vary.values()), 1):
        changes = dict(zip(vary, values, strict=True))
        spelt = (f"{name}={_spelt(value)}" for name, value in separate(changes)[0].items())
        variant = " ".join(spelt) or "recipe"
        place = path / f"{number}-{re.sub(r'[^A-Za-z0-9.]+', '-', variant)[:40].strip('-.')}"
        for seed in range(first_seed, first_seed + seeds):
            folder = RunFolder(place / f"seed-{seed}")
            trials.append(Trial(variant, {**settings, **changes, "seed": seed}, folder))
        trials[-seeds].job()  # a mistake in the last variant should not wait for the first to train
    path.mkdir(parents=True, exist_ok=True)
    RunFolder(path).write_json("comparison.json", {**record, "seeds": seeds})
    return path, trials


def _check(vary: Mapping[str, Sequence[Any]], seeds: int, settings: Mapping[str, Any]) -> None:
    count = seeds
    for name, values in vary.items():
        count *= len(values)
        if name == "seed":
            raise TfrawError("every variant runs with several seeds already; set `seeds` instead")
        if name in settings:
            raise TfrawError(f"`{name}` is both fixed and varied; drop one")
        if isinstance(values, str) or len(set(map(repr, values))) < max(2, len(values)):
            raise TfrawError(
                f"`vary` needs two or more different values of {name}, and got {values}"
            )
    if count > _MOST_TRIALS:
        raise TfrawError(f"that is {count:,} trials; the most is {_MOST_TRIALS:,}")
    if "multi_worker" in (settings.get("strategy"), *vary.get("strategy", ())):
        raise TfrawError("a comparison runs in one process; drop `strategy=multi_worker`")


def _read_record(path: Path) -> dict[str, Any] | None:
    if not (path / "comparison.json").is_file():
        return None
    with RunFolder(path).reading("comparison.json") as text:
        document = json.loads(text)
        return {key: document[key] for key in ("vary", "settings", "seeds")}


def _spelt(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
