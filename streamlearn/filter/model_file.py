"""The model file: a JSON header and named arrays, versioned and checksummed."""

import math
import os
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from streamlearn.errors import StreamlearnError
from streamlearn.filter.decision import check_thresholds
from streamlearn.filter.panel import FEATURE_VERSION

MAGIC = b"streamlearn\0"
FORMAT_VERSION = 1
MAX_BYTES = 64 << 20  # packed or unpacked; no model comes near it
_PREFIX = struct.Struct("<12sIQ")  # magic, format version, checksum of all that follows

Arrays = dict[str, NDArray[Any]]


class ModelFileError(StreamlearnError):
    """Bytes that are not a model that this release can read."""


class Settings(msgspec.Struct):
    spam_threshold: float
    ham_threshold: float
    experts: tuple[str, ...]  # the order of the aggregator's weights

    def __post_init__(self) -> None:
        check_thresholds(self.ham_threshold, self.spam_threshold)


class _Header(msgspec.Struct):
    feature_version: int
    settings: Settings
    arrays: dict[str, tuple[Literal["<f4", "<f8", "<i8"], tuple[int, ...]]]


def encode(settings: Settings, arrays: Mapping[str, NDArray[Any]]) -> bytes:
    layout: Any = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = msgspec.json.encode(_Header(FEATURE_VERSION, settings, layout))
    body = zstandard.compress(b"".join([header, b"\n", *(a.data for a in arrays.values())]), 1)
    return _PREFIX.pack(MAGIC, FORMAT_VERSION, xxh3_64_intdigest(body)) + body


def decode(data: bytes) -> tuple[Settings, Arrays]:
    if len(data) < _PREFIX.size or not data.startswith(MAGIC):
        raise ModelFileError("not a streamlearn model")
    _, version, checksum = _PREFIX.unpack_from(data)
    if version != FORMAT_VERSION:
        raise ModelFileError(
            f"the model has format {version}, and this release reads only {FORMAT_VERSION}: "
            "upgrade streamlearn"
        )
    body = memoryview(data)[_PREFIX.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise ModelFileError("the model is damaged or cut short: its checksum does not match")
    try:
        if not 0 <= zstandard.frame_content_size(body) <= MAX_BYTES:
            raise ValueError("it is larger than any model")
        return _unpack(zstandard.decompress(body))
    except (ValueError, OverflowError, zstandard.ZstdError, msgspec.DecodeError) as error:
        raise ModelFileError(f"the model is damaged: {error}") from None


def _unpack(content: bytes) -> tuple[Settings, Arrays]:
    offset = content.index(b"\n") + 1
    header = msgspec.json.decode(content[:offset], type=_Header)
    if header.feature_version != FEATURE_VERSION:
        remedy = "upgrade streamlearn" if header.feature_version > FEATURE_VERSION else "train anew"
        raise ModelFileError(
            f"the model has feature version {header.feature_version}, and this release has "
            f"{FEATURE_VERSION}: {remedy}"
        )
    arrays = {}
    for name, (dtype, shape) in header.arrays.items():
        arrays[name] = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    if offset != len(content):
        raise ValueError("its arrays do not fill it")
    return header.settings, arrays


def read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES)
    except OSError as error:
        raise ModelFileError(error.strerror) from None


def write(path: Path, data: bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one whole."""
    path = path.resolve()  # write through a link, not over it
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
            fresh = Path(folder) / "model"
            with fresh.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            fresh.chmod(path.stat().st_mode if path.exists() else 0o600)  # it derives from mail
            fresh.replace(path)
    except OSError as error:
        raise ModelFileError(error.strerror) from None
