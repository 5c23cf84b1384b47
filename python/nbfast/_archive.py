"""The container of a model file: an uncompressed ``.npz`` of flat arrays of unsigned integers."""

import errno
import io
import os
import stat
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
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


def replace_file(path: str | os.PathLike[str], fill: Callable[[IO[bytes]], None]) -> None:
    """Put a new file at ``path`` in one step, once ``fill`` has written it and it is on disk.

    An existing file keeps its permissions, and a symbolic link stays one.
    """
    given, target = os.fspath(path), os.fsdecode(os.path.realpath(path))
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".nbfast-{os.urandom(8).hex()}.tmp")
    old = os.stat(target) if os.path.exists(target) else None
    if not os.path.basename(given):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), given)
    if old is not None and not stat.S_ISREG(old.st_mode):
        code = errno.EISDIR if stat.S_ISDIR(old.st_mode) else errno.EINVAL
        raise OSError(code, "Not a regular file", given)
    if old is not None and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), given)

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, 0o666 if old is None else 0o600)

    try:
        with open(temporary, "xb", opener=create) as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            _copy_access(old, temporary)
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, given) from None
        raise


def _copy_access(old: os.stat_result, path: str) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root can give a file away
            os.chown(path, old.st_uid, -1)
        with suppress(OSError):
            os.chown(path, -1, old.st_gid)
        if os.stat(path).st_gid != old.st_gid:
            mode &= ~stat.S_IRWXG  # what the old group could do, another must not
    os.chmod(path, mode)
