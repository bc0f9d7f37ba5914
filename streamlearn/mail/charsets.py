"""A part's text in UTF-8."""

import re

from fast_mail_parser import parse_email

_CHARSET = re.compile(rb"""(?i)charset\s{0,8}=[\s"']{0,8}([\w.:-]{1,40})""")
# Text in these can be valid UTF-8 and mean something else.
_UNLIKE_UTF8 = re.compile(rb"(?i)iso-?2022|utf-?(?:7|16)")


def in_utf8(text: bytes, content_type: bytes) -> bytes:
    """Valid UTF-8 stays, whatever its label: a mail given as str has been recoded already."""
    if not _UNLIKE_UTF8.search(content_type) and _is_utf8(text):
        return text
    declared = _CHARSET.search(content_type) or _CHARSET.search(text, 0, 1024)  # HTML's <meta>
    charset = declared[1] if declared else b"windows-1252"
    entity = b"Content-Type: text/plain; charset=%b\n\n%b" % (charset, text)
    return parse_email(entity).text_plain[0].encode()


def _is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False
