"""A folder with a subfolder for each class, of pictures or of text files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfraw import memory
from tfraw.data import splitting
from tfraw.data.dataset import Examples, Request, Source
from tfraw.data.encoders import tokens
from tfraw.data.encoders.encoding import looks_like_mnist
from tfraw.data.readers import pictures
from tfraw.errors import TfrawError, listed


def read(root: Path, request: Request) -> Source:
    named = {splitting.split_named(folder.name): folder for folder in _subfolders(root)}
    roots = {name: folder for name, folder in named.items() if name}
    if "train" not in roots:
        roots = {"train": root}
    found = {
        name: {_class_name(folder): files_in(folder) for folder in _subfolders(top)}
        for name, top in roots.items()
    }
    everything = [
        path for classes in found.values() for paths in classes.values() for path in paths
    ]
    texts, images = (
        len(with_suffix(everything, suffixes)) for suffixes in ((".txt",), pictures.SUFFIXES)
    )
    is_text = request.wanted == "words" or not images
    suffixes, used = ((".txt",), texts) if is_text else (pictures.SUFFIXES, images)

    splits, notes = {}, []
    for name, classes in found.items():
        pairs = [
            (path, label)
            for label, paths in classes.items()
            for path in with_suffix(paths, suffixes)
        ]
        if pairs:
            examples = Examples(
                np.array([path for path, _ in pairs], object),
                np.array([label for _, label in pairs]),
            )
            splits[name] = examples.take(splitting.kept(examples.labels, request.settings))
        else:
            notes.append(
                f"{roots[name].name}/ has no class folders with examples, and was passed over"
            )
    if "train" not in splits:
        inside = listed(sorted(path.name for path in roots["train"].iterdir()), 5) or "nothing"
        raise TfrawError(
            f"{roots['train']} holds {inside}; expected IDX files, or a subfolder of "
            f"{'.txt files' if request.wanted == 'words' else 'pictures or .txt files'} for each "
            "class. For a table, name the file itself"
        )
    if len(everything) > used:
        notes.append(
            f"passed over {len(everything) - used:,} files that are not "
            f"{'texts' if is_text else 'pictures'}"
        )
    if not is_text:
        return _read_pictures(splits, request, notes)
    size = sum(path.stat().st_size for split in splits.values() for path in split.inputs)
    memory.require_for_data(size, f"the text in {root}", "set `max_examples`")
    read_splits = {
        name: Examples(np.array([tokens.read_file(path) for path in s.inputs], object), s.labels)
        for name, s in splits.items()
    }
    return Source("words", read_splits, tuple(notes))


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, in order, but for hidden ones such as .DS_Store."""
    paths = (
        path
        for path in folder.rglob("*")
        if not any(map(_is_hidden, path.relative_to(folder).parts))
    )
    return sorted(path for path in paths if not path.is_dir())


def with_suffix(paths: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _class_name(folder: Path) -> str:
    """In an ASCII locale, Python leaves the bytes of a UTF-8 name undecoded."""
    return folder.name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _read_pictures(splits: dict[str, Examples], request: Request, notes: list[str]) -> Source:
    if request.like:
        shape = request.like.shape
    else:
        shapes = [pictures.measure(path) for path in splits["train"].inputs]
        shape = pictures.common_shape(shapes, request.settings.image_size)
        if not request.settings.image_size and {each[:2] for each in shapes} != {shape[:2]}:
            notes.append(
                f"pictures were resized to {shape[0]}x{shape[1]}; `image_size` chooses another size"
            )
    count = sum(len(split.labels) for split in splits.values())
    pictures.require_memory(count, shape)
    loaded = {
        name: np.empty((len(split.labels), *shape), np.uint8) for name, split in splits.items()
    }
    for name, split in splits.items():
        for row, path in enumerate(split.inputs):
            loaded[name][row] = pictures.fitted(pictures.load(path, max(shape[:2])), shape)
    for name, split in splits.items():
        if request.finds_digits and not looks_like_mnist(loaded[name]):
            _find_digits(split.inputs, loaded[name])
    if not request.like and all((picture == picture[..., :1]).all() for picture in loaded["train"]):
        grey = (*shape[:2], 1)  # grey pictures are often saved in colour
        loaded = {name: pictures.conformed(array, grey, "uint8") for name, array in loaded.items()}
    examples = {name: Examples(loaded[name], splits[name].labels) for name in splits}
    return Source("pictures", examples, tuple(notes))


def _find_digits(paths: np.ndarray, loaded: np.ndarray) -> None:
    """Read the pictures again, as `predict` would. A blank one is all black."""
    from tfraw.data.encoders import digits  # SciPy is slow to import

    shape = loaded.shape[1:]
    for row, path in enumerate(paths):
        found = digits.as_mnist(pictures.load(path, pictures.SEARCHED_SIDE))
        loaded[row] = 0 if found is None else pictures.fitted(pictures.from_array(found), shape)
