"""The headers and texts that a site tells the filter to ignore, since its gateway adds them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from streamlearn.errors import StreamlearnError
from streamlearn.mail.excerpt import Excerpt

MAX_HEADERS = 65_536  # bytes of a mail that are searched; a gateway writes at the top

# Without these, a mail could not be read or told from others.
_NEEDED = "from subject message-id content-type content-transfer-encoding content-disposition"
_is_name = re.compile(r"[A-Za-z0-9][\w.+-]{0,75}\*?", re.ASCII).fullmatch
_BLANK_LINE = re.compile(rb"\n\r?\n")
_SUBJECT = re.compile(rb"(?m)^subject: (.*)\n")


def header_names(names: Iterable[str]) -> frozenset[str]:
    """Check the names of headers to ignore, and return them in lower case.

    A name that ends in `*` stands for all that start with it.

    >>> sorted(header_names(["X-Gate-*", "X-Verdict:", "x-verdict"]))
    ['x-gate-*', 'x-verdict']
    """
    found = {name.strip().removesuffix(":").lower() for name in _each(names)}
    for name in found:
        if not _is_name(name):
            raise InvalidIgnored(f"{name!r:.80} is not one header's name, such as X-Verdict")
        for needed in _NEEDED.split():
            if needed == name or (name.endswith("*") and needed.startswith(name[:-1])):
                raise InvalidIgnored(f"the header {needed.title()} cannot be ignored")
    return frozenset(found)


def phrases(texts: Iterable[str]) -> frozenset[str]:
    """Check the texts to ignore, and return them with single spaces."""
    found = {" ".join(text.split()) for text in _each(texts)}
    if not all(text and text.isprintable() for text in found):
        raise InvalidIgnored("a text to ignore must not be empty or hold invisible characters")
    return frozenset(found)


class InvalidIgnored(StreamlearnError, ValueError):
    """A header or a text cannot be ignored. The message says why."""


def without_headers(raw: bytes, names: frozenset[str]) -> bytes:
    """Return a raw mail without the headers that `header_names` gave."""
    if not names or raw.startswith((b"\n", b"\r\n")):
        return raw
    blank_line = _BLANK_LINE.search(raw, 0, MAX_HEADERS)
    end = blank_line.start() + 1 if blank_line else raw.rfind(b"\n", 0, MAX_HEADERS) + 1
    return _header_pattern(names).sub(b"", raw[:end]) + raw[end:]


def without_ignored(excerpt: Excerpt, names: frozenset[str], texts: frozenset[str]) -> Excerpt:
    """Return an excerpt without these headers, and without these texts in its subject and body."""
    headers, text, *rest = excerpt.sections
    headers = without_headers(headers, names)
    if texts:
        pattern = _text_pattern(texts)

        def subject(line: re.Match[bytes]) -> bytes:
            left = pattern.sub(b"", line[1]).strip()
            return left and b"subject: %b\n" % left

        headers, text = _SUBJECT.sub(subject, headers, 1), pattern.sub(b"", text).strip(b" \n")
    return Excerpt.from_sections((headers, text, *rest))


def _each(values: Iterable[str]) -> Iterable[str]:
    return [values] if isinstance(values, str) else values


@lru_cache(maxsize=16)
def _header_pattern(names: frozenset[str]) -> re.Pattern[bytes]:
    choices = "|".join(re.escape(name).replace(r"\*", "[!-9;-~]*+") for name in names)
    return re.compile(rb"(?im)^(?:%b) *+:.*+(?:\n[ \t].*+)*+\n?" % choices.encode())


@lru_cache(maxsize=16)
def _text_pattern(texts: frozenset[str]) -> re.Pattern[bytes]:
    """Whole words only, however the lines are broken, and the longest text first."""
    choices = []
    for text in sorted(texts, key=lambda text: (-len(text), text)):
        first, *rest = (re.escape(word.encode()) for word in text.split())
        # Looking behind after the first word lets the search skip ahead to that word.
        starts_word = rb"(?<!\w%b)" % first if text[0].isalnum() else b""
        ends_word = rb"(?!\w)" if text[-1].isalnum() else b""
        choices.append(rb"[ \n]++".join([first + starts_word, *rest]) + ends_word)
    return re.compile(rb"(?:%b)[ \n]*+" % b"|".join(choices))
