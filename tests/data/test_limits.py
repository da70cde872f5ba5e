"""Damaged and hostile files get a quick, clear refusal."""

import gzip
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.data.writing import idx_bytes
from tfraw import TfrawError, load_dataset
from tfraw.data.readers import idx, images

GOOD = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)


@settings(max_examples=400)
@given(
    st.booleans(),
    st.lists(st.tuples(st.integers(0, 39), st.integers(0, 255)), max_size=3),
    st.integers(0, 80),
    st.binary(max_size=2),
)
def test_a_mangled_idx_file_is_read_or_refused_by_name(
    tmp_path_factory, is_packed, edits, cut, extra
):
    content = bytearray(gzip.compress(idx_bytes(GOOD), mtime=0) if is_packed else idx_bytes(GOOD))
    for place, value in edits:
        content[place] = value
    path = tmp_path_factory.getbasetemp() / "mangled"
    path.write_bytes(content[:cut] + extra)
    try:
        array = idx.read_file(path)
    except TfrawError as error:
        assert str(path) in str(error)  # noqa: PT017
    else:  # an archive has a checksum, and a bare file at least a size
        assert (
            np.array_equal(array, GOOD)
            if is_packed
            else 4 + 4 * array.ndim + array.nbytes == path.stat().st_size
        )


def test_a_header_cannot_claim_more_than_its_file_could_hold(tmp_path):
    (tmp_path / "huge").write_bytes(
        gzip.compress(struct.pack(">4B3I", 0, 0, 8, 3, 10**6, 100, 100))
    )
    with pytest.raises(TfrawError, match=r"declares shape \[1000000, 100, 100\].*expansion of 200"):
        idx.read_file(tmp_path / "huge")


def test_nor_can_a_member_of_an_npz(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive:
        for name in ("x.npy", "y.npy"):
            with archive.open(name, "w") as member:
                np.lib.format.write_array_header_1_0(
                    member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
                )
    with pytest.raises(TfrawError, match="declares shape"):
        load_dataset(tmp_path / "set.npz")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "set.npz", x=np.array([Trap(tmp_path / "sprung")] * 2), y=[0, 1])
    with pytest.raises(TfrawError, match="pickled"):
        load_dataset(tmp_path / "set.npz")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # as tfraw does
def test_an_image_of_too_many_pixels_is_refused_unread(tmp_path):
    Image.new("1", (11_000, 11_000)).save(tmp_path / "vast.png")
    with pytest.raises(TfrawError, match="more than 120,000,000 pixels"):
        images.load(tmp_path / "vast.png", 28)
