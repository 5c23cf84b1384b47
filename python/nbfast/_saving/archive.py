"""The container of a model file: an uncompressed ``.npz`` of flat arrays of unsigned integers."""

import io
import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

_TYPES = [np.dtype(f"<u{width}") for width in (1, 2, 4, 8)]


def write(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write each array in its narrowest type. Equal arrays give equal bytes, on any system."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            narrowest = np.min_scalar_type(array.max(initial=0)).newbyteorder("<")
            member = zipfile.ZipInfo(f"{name}.npy")
            member.create_system = 3
            member.file_size = array.size * narrowest.itemsize
            with archive.open(member, "w") as stream:
                npy.write_array(stream, array.astype(narrowest, copy=False), version=(1, 0))


class Reader:
    """Reads arrays and verifies their checksums, in memory bounded by the size of the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._unread = file.seek(0, os.SEEK_END)
        self._archive = zipfile.ZipFile(file)

    def read(self, name: str, max_bytes: int) -> NDArray[Any]:
        try:
            member = self._archive.getinfo(f"{name}.npy")
        except KeyError:
            raise ValueError(f"it has no array {name!r}") from None
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"the array {name!r} is compressed")
        self._unread -= max(member.file_size, member.compress_size)
        if self._unread < 0 or member.file_size > max_bytes + 1024:
            raise ValueError(f"the array {name!r} is too large")
        data = self._archive.read(member)
        stream = io.BytesIO(data)
        if npy.read_magic(stream) != (1, 0):
            raise ValueError(f"the array {name!r} is not in version 1.0 of NumPy's format")
        shape, _, dtype = npy.read_array_header_1_0(stream)
        if dtype in _TYPES:
            array = np.frombuffer(data, dtype, offset=stream.tell())
            if array.shape == shape:
                return array
        raise ValueError(f"the array {name!r} has the wrong type or shape")
