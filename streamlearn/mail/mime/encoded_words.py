"""Headers' encoded words, such as "=?utf-8?q?caf=C3=A9?="."""

import re

from streamlearn.mail.mime.charsets import codec_of, header_in_utf8, recode
from streamlearn.mail.mime.transfer import decode_base64, decode_quoted_printable

_WORD = re.compile(
    rb"=\?([^?*\s]{1,40})(?:\*[\w-]{0,20})?\?([bqBQ])\?((?:[^?]++|\?(?!=)){0,9}+)\?="
)
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)


def decode_header(value: bytes, charset: bytes = b"") -> bytes:
    """A header's value in UTF-8, on one line. Raw 8-bit text in it is taken to be in `charset`.

    >>> decode_header(b"Tu=?utf-8?q?li?=ps and =?latin1?b?Y2Fm6Q==?=").decode()
    'Tulips and café'
    """
    return decode_and_identify(value, charset)[0]


def decode_and_identify(value: bytes, charset: bytes) -> tuple[bytes, bytes]:
    """What `decode_header` gives, and the form of the header that goes into a fingerprint.

    Stored fingerprints depend on that form: it has a space around each run of encoded words, and a
    header with none stays as it was sent.
    """
    text = value if value.isascii() else header_in_utf8(value, charset)
    if value.find(b"=?") < 0:
        return text, value
    pieces = _decoded_pieces(text)
    return _one_line(b"".join(pieces)), _one_line(b" ".join(pieces))


def _decoded_pieces(value: bytes) -> list[bytes]:
    """Plain text and decoded runs of words, by turns."""
    plain, *found = _WORD.split(value)
    pieces = [plain]
    decoded = pending = b""
    for at in range(0, len(found), 4):
        charset, encoding, content, plain = found[at : at + 4]
        if encoding in b"bB":
            pending += decode_base64(content)[0]
        else:
            pending += decode_quoted_printable(content.replace(b"_", b" "))
        goes_on = at + 4 < len(found) and not plain.strip()
        # A character may be split between two words, so their bytes are joined before decoding.
        if not goes_on or found[at + 4].lower() != charset.lower():
            decoded, pending = decoded + recode(pending, codec_of(charset)), b""
        if not goes_on:
            pieces += decoded, plain
            decoded = b""
    return pieces


def _one_line(text: bytes) -> bytes:
    return b" ".join(text.translate(_CONTROLS_TO_SPACES).split())
