"""A message of Python's `email` package as bytes, with its headers as they were parsed."""

import re
from email.generator import BytesGenerator
from email.message import Message
from email.policy import EmailPolicy
from io import BytesIO
from typing import Any, cast

_RETURN_ALONE = re.compile("\r(?!\n)")


class _Unchanged(EmailPolicy):
    """Leaves headers as text. Parsing one would take longer than reading the whole mail."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        return "".join(value.splitlines()) if type(value) is str else value


class _Writer(BytesGenerator):
    """Writes what the base class does, in fewer steps."""

    _fp: BytesIO

    def _write_headers(self, message: Message) -> None:
        lines: list[str] = []
        for name, value in message.raw_items():
            if hasattr(value, "name"):  # a header that a program has set
                lines.append(_POLICY.fold(name, value)[:-1])
            else:
                lines += f"{name}: {value}".splitlines()
        self._fp.write("\n".join([*lines, "\n"]).encode(errors="surrogateescape"))

    def _dispatch(self, message: Any) -> None:
        is_text = isinstance(message._payload, str)
        if is_text and message.get_content_maintype() not in ("multipart", "message"):
            self._write_lines(message._payload)
        else:
            super()._dispatch(message)  # type: ignore[misc]

    def _write_lines(self, lines: str) -> None:
        # Removing one character is several times quicker than replacing two.
        if "\r" in lines:
            lines = _RETURN_ALONE.sub("\n", lines).replace("\r", "")
        self.write(lines)


_POLICY = _Unchanged(utf8=True, refold_source="none", max_line_length=None)


def snapshot(message: Message) -> list[object]:
    """A value that is equal for messages with the same content, and far cheaper than the bytes."""
    payload = cast(Any, message)._payload  # `get_payload` would decode it
    return [
        [(name, str(value)) for name, value in message.raw_items()],
        list(map(snapshot, payload)) if isinstance(payload, list) else payload,
        message.preamble,
        message.epilogue,
    ]


def message_bytes(message: Message) -> bytes:
    """The message with LF line ends."""
    written = BytesIO()
    try:
        _Writer(written, mangle_from_=False, policy=_POLICY).flatten(message)
    except UnicodeError:  # it was parsed from a str that is not ASCII
        return message.as_string(policy=_POLICY).encode(errors="replace")
    return written.getvalue()
