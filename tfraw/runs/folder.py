"""The run folder on disk. A crash at any moment leaves it readable."""

import csv
import io
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np

from tfraw.config.settings import COUNT
from tfraw.data.dataset import Split
from tfraw.errors import TfrawError
from tfraw.runs.migration import FORMAT_VERSION, upgraded
from tfraw.runs.records import Config, LayerRow, Result, Validation

RUNS = Path("runs")
_TABLES = {Validation: "metrics.csv", LayerRow: "layers.csv"}
_LOCK, _PARTIAL, _TRAINED_ON, _SPLITS = ".lock", ".partial", "trained_on.u64", "splits.i8"


class RunFolder:
    """Reads and writes the files of one run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.expanduser(path))
        self.checkpoints = self.path / "checkpoints"
        self._columns: dict[type, list[str]] = {}  # of each table, once training has started

    @classmethod
    def new(cls, model: str) -> RunFolder:
        """Make the first free folder of runs/cnn-1, runs/cnn-2, ..."""
        name = re.sub(r"[^\w-]", "", model.rpartition(":")[2])
        RUNS.mkdir(exist_ok=True)
        numbers = itertools.count(1)
        while True:
            try:
                (path := RUNS / f"{name}-{next(numbers)}").mkdir()
            except FileExistsError:
                continue
            return cls(path)

    @property
    def holds_run(self) -> bool:
        return (self.path / "config.json").is_file()

    def require_writable(self) -> None:
        try:
            nearest = next(
                path for path in (self.path, *self.path.absolute().parents) if path.exists()
            )
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise TfrawError(
                f"cannot write a run into {self.path}: {error.strerror}; choose another `run_dir`"
            ) from None

    def require_vacant(self, may_resume: bool = True) -> None:
        if self.path.is_dir() and {entry.name for entry in self.path.iterdir()} - {_LOCK, _PARTIAL}:
            can_resume = may_resume and self.holds_run
            or_resume = ", or add `resume` to go on with that run" if can_resume else ""
            raise TfrawError(
                f"{self.path} is not empty, and nothing is ever overwritten; "
                f"choose another `run_dir`{or_resume}"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its holder ends, however it ends."""
        with self.writing():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
            except filelock.Timeout:
                raise TfrawError(
                    f"another process is training in {self.path}; wait for it, or stop it"
                ) from None
        with held:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TfrawError(
                f"could not write to {self.path}: {error.strerror or error}. What was saved before "
                "is whole; put that right, then `resume`"
            ) from None

    def read_config(self) -> Config:
        if not self.holds_run:
            problem = "has no config.json" if self.path.is_dir() else "is not a folder"
            raise TfrawError(
                f"{self.path} {problem}; expected a folder that train or pull wrote, such as "
                "runs/cnn-1"
            )
        with self.reading("config.json") as text:
            document = json.loads(text)
            version = COUNT.check("format_version", document["format_version"])
            if version <= FORMAT_VERSION:
                return Config.from_json(upgraded(document))
        raise TfrawError(
            f"{self.path} has format_version {version}, and this tfraw reads up to "
            f"{FORMAT_VERSION}; upgrade tfraw"
        )

    def read_result(self) -> Result | None:
        """The result, if the run has finished."""
        if not (self.path / "result.json").exists():
            return None
        with self.reading("result.json") as text:
            unsaved = {"run_dir": self.path, "custom_code": None}  # the file must not name code
            return msgspec.convert({**json.loads(text), **unsaved}, Result)

    def write_json(self, name: str, document: Any) -> None:
        self._replace(name, (json.dumps(document, indent=2) + "\n").encode())

    def read_trained_on(self) -> np.ndarray | None:
        """The checksums of all the examples that shaped these weights. Format 1 has none."""
        path = self.path / _TRAINED_ON
        return np.fromfile(path, "<u8") if path.is_file() else None

    def share_trained_on(self, split: Split) -> float | None:
        """The share of these examples that the weights were trained on, unless unknown or 0."""
        seen = self.read_trained_on()
        return None if seen is None else float(np.isin(split.checksums(), seen).mean()) or None

    def write_trained_on(self, checksums: np.ndarray) -> None:
        self._replace(_TRAINED_ON, checksums.astype("<u8").tobytes())

    def read_splits(self) -> np.ndarray | None:
        """The split that each example of the source's training split went to."""
        path = self.path / _SPLITS
        return np.fromfile(path, np.int8) if path.is_file() else None

    def write_splits(self, places: np.ndarray | None) -> None:
        if places is not None:
            self._replace(_SPLITS, places.astype(np.int8).tobytes())

    def read_metrics(self) -> list[Validation]:
        return self._read_rows(Validation)

    def read_columns(self) -> list[str]:
        """Those of metrics.csv, if it has rows."""
        if not self.read_metrics():
            return []
        with self.reading(_TABLES[Validation]) as text:
            return next(csv.reader(text.strip().splitlines()))

    def read_layers(self) -> list[LayerRow]:
        return self._read_rows(LayerRow)

    def append(self, rows: Sequence[Validation] | Sequence[LayerRow]) -> None:
        path = self.path / _TABLES[type(rows[0])]
        with self.writing(), path.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(map(self._cells, rows))

    def restart(self, config: Config, step: int, columns: list[str]) -> None:
        """Forget what came after `step`, since training is about to do it again.

        `columns` are those of metrics.csv.
        """
        tables = {kind: self._read_rows(kind) for kind in _TABLES}  # a refusal changes nothing
        if self.holds_run:
            config = replace(config, first_format=self.read_config().first_format)
        with self.writing():
            (self.path / "result.json").unlink(missing_ok=True)
        self.write_json("config.json", config.to_json())
        self._columns = {
            Validation: columns,
            LayerRow: [column.name for column in fields(LayerRow)],
        }
        for kind, name in _TABLES.items():
            kept = [self._cells(row) for row in tables[kind] if row.step <= step]
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
                [self._columns[kind], *kept]
            )
            self._replace(name, text.getvalue().encode())

    def _cells(self, row: Validation | LayerRow) -> list[Any]:
        cells = row.cells() if isinstance(row, Validation) else vars(row)
        return [cells.get(column) for column in self._columns[type(row)]]

    def _read_rows(self, kind: Any) -> list[Any]:
        if not (self.path / _TABLES[kind]).exists():
            return []
        with self.reading(_TABLES[kind]) as text:
            rows, lines = [], csv.reader(io.StringIO(text))
            filled = (cells for cells in lines if "".join(cells).strip())
            if (header := next(filled, ["step"]))[0] != "step":
                raise ValueError("its header is not as it was; restore it, or delete the file")
            for cells in filled:
                try:
                    row = {name: cell or None for name, cell in zip(header, cells, strict=True)}
                    rows.append(kind.of(row))
                except ValueError as error:
                    if lines.line_num <= text.count("\n"):  # a crash may cut the last line short
                        cause = error if len(cells) == len(header) else f"it has {len(cells)} cells"
                        raise ValueError(f"mend or delete line {lines.line_num}: {cause}") from None
            return rows

    @contextmanager
    def reading(self, name: str) -> Iterator[str]:
        """A file's text. A failure to make sense of it becomes an error that names the file."""
        try:
            yield (self.path / name).read_text(encoding="utf-8-sig")
        except (ValueError, TypeError, KeyError, csv.Error) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise TfrawError(
                f"{self.path / name} is damaged, or was not written by tfraw: "
                + cause.replace("`", "")
            ) from None

    def _replace(self, name: str, content: bytes) -> None:
        with self.writing():
            (self.path / _PARTIAL).write_bytes(content)
            (self.path / _PARTIAL).replace(self.path / name)
