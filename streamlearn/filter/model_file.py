"""The model file: a JSON header and named arrays, versioned and checksummed.

A reader ignores header fields and arrays that it does not know, so optional ones can be added
without a new format.
"""

import math
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from streamlearn.atomic import replacing
from streamlearn.errors import StreamlearnError
from streamlearn.filter.verdict import check_ham_loss, check_thresholds
from streamlearn.mail.encoder_id import EncoderId
from streamlearn.models.builtin import BuiltinScorer
from streamlearn.models.named import NAMED
from streamlearn.models.scorer import Arrays
from streamlearn.models.versions import VERSIONS, Versions

MAGIC = b"streamlearn\0"
FORMAT_VERSION = 3
MAX_BYTES = 320 << 20  # packed or unpacked. Users' preferences can take up to 210 MB
_PREFIX = struct.Struct("<12sIQ")  # magic, format version, checksum of all that follows

_ArrayType = Literal["<f4", "<f8", "<i4", "<i8", "<u4", "<u8", "|u1"]
_Layout = dict[str, tuple[_ArrayType, tuple[int, ...]]]  # each array's type and shape, in order


class ModelFileError(StreamlearnError):
    """A model file cannot be read or written. The message says why."""


class Header(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a model file says about its model."""

    scorer: str  # the name of the scorer that wrote the arrays
    spam_threshold: float
    ham_threshold: float
    experts: tuple[str, ...]  # in the order of the aggregator's weights
    origin: str | None = None  # the journal that the model was exported from
    ignored_headers: tuple[str, ...] = ()
    ignored_texts: tuple[str, ...] = ()
    learner: str | None = None  # the name of the live learner whose arrays it has too
    named_experts: dict[str, str] = {}  # and the learner that each of these added models is
    named_shadows: dict[str, str] = {}
    caution: bool = True
    max_ham_loss: float | None = None
    encoder: EncoderId | None = None

    def __post_init__(self) -> None:
        check_thresholds(self.ham_threshold, self.spam_threshold)
        check_ham_loss(self.max_ham_loss)

    @property
    def learners(self) -> set[str]:
        """The named learners whose arrays the file has."""
        named = (self.learner, *self.named_experts.values(), *self.named_shadows.values())
        return {name for name in named if name is not None}

    def parameters(self) -> dict[str, Any]:
        """The arguments that make a `SpamFilter` like the saved one."""
        for unknown in sorted(self.learners - NAMED.keys()):
            raise ModelFileError(f"its learner {unknown!r:.60} is unknown: upgrade streamlearn")
        alike = "spam_threshold ham_threshold caution max_ham_loss learner"
        alike += " ignored_headers ignored_texts encoder"
        added = {"experts": self.named_experts or None, "shadows": self.named_shadows or None}
        return {name: getattr(self, name) for name in alike.split()} | added


def encode(header: Header, arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The bytes of a model file, in this release's format and with its versions."""
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    line = msgspec.json.encode(
        {"versions": VERSIONS, **msgspec.to_builtins(header), "arrays": layout}
    )
    body = zstandard.compress(b"".join([line, b"\n", *(a.data for a in arrays.values())]), 1)
    return _PREFIX.pack(MAGIC, FORMAT_VERSION, xxh3_64_intdigest(body)) + body


def decode(data: bytes) -> tuple[Header, Arrays]:
    """The header and read-only arrays of a model file from this release or an older one."""
    if len(data) < _PREFIX.size or not data.startswith(MAGIC):
        raise ModelFileError("not a streamlearn model")
    _, file_format, checksum = _PREFIX.unpack_from(data)
    if file_format > FORMAT_VERSION:
        raise _too_new("format", file_format, FORMAT_VERSION)
    body = memoryview(data)[_PREFIX.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise ModelFileError("the model is damaged or cut short: its checksum does not match")
    try:
        return _unpack(_decompressed(body), file_format)
    except (ValueError, OverflowError, zstandard.ZstdError, msgspec.DecodeError) as error:
        raise ModelFileError(f"the model is damaged: {error}") from None


def read(path: Path) -> bytes:
    """A file's bytes, up to the size of the largest model."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES)
    except OSError as error:
        raise ModelFileError(error.strerror) from None


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step. A new one is private, since a model derives from mail."""
    try:
        with replacing(path, private=True) as file:
            file.write(data)
    except OSError as error:
        raise ModelFileError(error.strerror) from None


def _decompressed(body: memoryview) -> memoryview:
    if not 0 <= (size := zstandard.frame_content_size(body)) <= MAX_BYTES:
        raise ValueError("it is larger than any model")
    content = np.empty(size, np.uint8).data  # NumPy's huge pages halve the time
    if zstandard.ZstdDecompressor().stream_reader(body).readinto(content) != size:
        raise ValueError("it is shorter than it says")
    return content.toreadonly()


def _unpack(content: memoryview, file_format: int) -> tuple[Header, Arrays]:
    offset = next(re.finditer(rb"[^\n]*\n?", content)).end()
    fields = msgspec.json.decode(content[:offset], type=dict[str, Any])
    if file_format == 1:
        fields = _from_format_1(fields)
    # First, because what a newer release wrote may look damaged to this one.
    versions = msgspec.convert(fields.get("versions"), Versions)
    for step in versions.newer_than(VERSIONS):
        raise _too_new(f"{step} version", getattr(versions, step), getattr(VERSIONS, step))
    arrays = {}
    for name, (dtype, shape) in msgspec.convert(fields.get("arrays"), _Layout).items():
        arrays[name] = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    if offset != len(content):
        raise ValueError("its arrays do not fill it")
    header = msgspec.convert(fields, Header)
    return header, _from_format_2(header, arrays) if file_format < 3 else arrays


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one version for all three steps, one scorer, and another name for an array."""
    layout = msgspec.convert(fields.get("arrays"), _Layout)
    return {
        **msgspec.convert(fields.get("settings"), dict[str, Any]),
        "versions": dict.fromkeys(Versions.__struct_fields__, fields.get("feature_version")),
        "scorer": BuiltinScorer.name,
        "arrays": {"streaks" if name == "runs" else name: form for name, form in layout.items()},
    }


def _from_format_2(header: Header, arrays: Arrays) -> Arrays:
    """The built-in scorer had five more voters, and a learner's arrays were named for its role."""
    kept = {
        re.sub(r"^learner(?=\.)", lambda _: header.learner or "", name): array
        for name, array in arrays.items()
    }
    if header.scorer == BuiltinScorer.name:
        kept.pop("blocklist", None)
        if "table" in kept and kept["table"].shape[1:] == (6,):
            kept["table"] = kept["table"].take([0, 1, 2, 5], axis=1)
    return kept


def _too_new(what: str, found: int, known: int) -> ModelFileError:
    return ModelFileError(
        f"the model has {what} {found}, and this release reads up to {known}: upgrade streamlearn"
    )
