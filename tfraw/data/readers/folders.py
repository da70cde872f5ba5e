"""A folder with a subfolder for each class, of images or of text files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfraw import memory
from tfraw.data import splitting
from tfraw.data.dataset import Caution, Examples, Request, Source
from tfraw.data.encoders import tokens
from tfraw.data.readers import image_files, images
from tfraw.errors import TfrawError, listed

_UNLABELLED = ("unsup", "unsupervised", "unlabeled", "unlabelled")


def read(root: Path, request: Request) -> Source:
    notes: list[str] = []
    is_unlabelled = bool(request.task and request.task.labels_are_inputs)
    found = {
        name: {"pictures": files_in(top)} if is_unlabelled else _classes_in(top, request)
        for name, top in _split_folders(root, is_unlabelled, request.asks, notes).items()
    }
    everything = [path for classes in found.values() for each in classes.values() for path in each]
    is_text = request.kind == "words" or not with_suffix(everything, images.SUFFIXES)
    suffixes = (".txt",) if is_text else images.SUFFIXES
    if strays := len(everything) - len(with_suffix(everything, suffixes)):
        notes.append(f"passed over {strays:,} files that are not {('images', 'texts')[is_text]}")

    splits, learnt = {}, request.like.classes if request.like else ()
    for name, classes in found.items():
        for label in list(classes) if len(found) > 1 else ():
            is_dummy = len(classes) == 1 and label not in found["train"]
            if label not in learnt and (is_dummy or label.lower() in _UNLABELLED):
                notes.append(
                    f"passed over {len(classes.pop(label)):,} unlabelled files in {label}/"
                )
        pairs = [
            (path, label) for label in classes for path in with_suffix(classes[label], suffixes)
        ]
        if pairs:
            paths, labels = zip(*pairs, strict=True)
            examples = Examples(np.array(paths, object), np.array(labels))
            splits[name] = examples.take(splitting.kept(examples.labels, request.settings))
        else:
            notes.append(f"the {name} folder has no classes with examples, and was passed over")
    if "train" not in splits:
        inside = listed(sorted(path.name for path in root.iterdir()), 5) or "nothing"
        raise TfrawError(
            f"{root} holds {inside}; expected IDX files, or a subfolder of "
            f"{'.txt files' if request.kind == 'words' else 'images or .txt files'} for each "
            "class. For a table, name the file itself"
        )
    if not is_text:
        return image_files.read(splits, request, list(map(Caution, notes)))
    size = sum(path.stat().st_size for split in splits.values() for path in split.inputs)
    memory.require_for_data(size, f"the text in {root}", "set `max_examples`")
    for name, split in splits.items():
        texts = [tokens.read_file(path, request.settings.encoding) for path in split.inputs]
        splits[name] = Examples(np.array(texts, object), split.labels)
    return Source("words", splits, tuple(map(Caution, notes)))


def files_in(folder: Path, around: tuple[Path, ...] = ()) -> list[Path]:
    """Every file at any depth, behind links too, in order, but for hidden ones like .DS_Store."""
    if (real := folder.resolve()) in around:  # a link back to a folder that is being read
        return []
    entries = sorted(
        (e for e in os.scandir(folder) if not _is_hidden(e.name)), key=lambda e: e.name
    )
    inside = (files_in(Path(e), (*around, real)) if e.is_dir() else [Path(e)] for e in entries)
    return [path for paths in inside for path in paths]


def with_suffix(paths: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _split_folders(
    root: Path, is_unlabelled: bool, asks: bool, notes: list[str]
) -> dict[str, Path]:
    """train/, seg_test/ and the like hold splits only if classes are inside: a train is a class."""
    folders = _subfolders(root := _unwrapped(root))
    named: dict[str, Path] = {}
    for folder in folders:
        names = set(map(splitting.split_named, re.split(r"[-_ .]", folder.name))) - {None}
        if len(names) == 1 and named.setdefault(str(names.pop()), folder) != folder:
            raise TfrawError(f"{root} has two folders for one split; keep one, or pass one of them")
    is_only_splits = "train" in named and len(named) == len(folders) > 1
    if is_only_splits and asks and not (is_unlabelled or _subfolders(named["train"])):
        raise TfrawError(
            f"{root} has folders for its splits, and no labels. Put each class in a subfolder, as "
            "in train/cat/, or give as `dataset` a table of file names and labels"
        )
    if "train" not in named or not (is_unlabelled or _subfolders(named["train"])):
        return {"train": root}
    if others := [f"{folder.name}/" for folder in folders if folder not in named.values()]:
        notes.append(f"passed over {listed(others)}, beside the splits")
    return {name: _unwrapped(folder) for name, folder in named.items()}


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often leaves its folder alone inside another."""
    inside = _subfolders(folder)
    is_wrapper = len(inside) == 1 and inside[0].resolve() not in folder.resolve().parents
    return (
        _unwrapped(inside[0])
        if is_wrapper and _subfolders(inside[0]) and not inside[0].is_symlink()
        else folder
    )


def _classes_in(top: Path, request: Request) -> dict[str, list[Path]]:
    classes = {folder: files_in(folder) for folder in _subfolders(top)}
    nested = [f for f, paths in classes.items() if paths and f not in {p.parent for p in paths}]
    wrappers = [folder for folder in nested if len(_subfolders(folder)) > 1]
    if wrappers and len(nested) < sum(map(bool, classes.values())) and not request.like:
        raise TfrawError(
            f"{wrappers[0].name}/ could be a class, or hold the classes "
            f"{listed(each.name for each in _subfolders(wrappers[0]))}; for those, pass "
            f"`dataset={wrappers[0]}`, and otherwise move a file of that class up into it"
        )
    return {_class_name(folder): paths for folder, paths in classes.items()}


def _class_name(folder: Path) -> str:
    """In an ASCII locale, Python leaves the bytes of a UTF-8 name undecoded."""
    return folder.name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def _subfolders(folder: Path) -> list[Path]:
    entries = (entry for entry in os.scandir(folder) if not _is_hidden(entry.name))
    return sorted(Path(entry) for entry in entries if entry.is_dir())


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
