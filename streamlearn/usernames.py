"""One spelling of a user's name, whichever way it comes in."""

import hashlib
import re
from collections.abc import Mapping
from numbers import Integral
from uuid import UUID

from xxhash import xxh3_64_intdigest

from streamlearn.printable import printable

MAX_NAME = 254  # the longest mail address
_EXTENSION = re.compile(r"(?<=.)\+[^@]*(?=@)")


def user_name(given: object) -> str | None:
    """A recipient, login or number in lower case, without angle brackets or a +extension.

    A name that is too long is replaced by its hash. Anything else, or nothing, is no user.

    >>> user_name(b"<Sales+fair@Example.com>"), user_name(1742), user_name(" ")
    ('sales@example.com', '1742', None)
    """
    name = (_as_text(given) or "").strip("<> \t\r\n").lower()
    if len(name) <= MAX_NAME:
        name = printable(_EXTENSION.sub("", name, count=1) if "+" in name else name)
    if len(name) > MAX_NAME:
        return "sha256:" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
    return name or None


def checked_user(given: object) -> str | None:
    """`user_name`, but a ValueError for what is no name: its labels would be the operator's."""
    if given is not None and _as_text(given) is None:
        raise ValueError("the user is neither text nor a whole number")
    return user_name(given)


def user_of(mail: object) -> str | None:
    """The `user` of a mail that is a mapping, in any letter case."""
    if not (hasattr(mail, "keys") and isinstance(mail, Mapping)):  # the first test is quicker
        return None
    return next((user_name(mail[name]) for name in mail if str(name).lower() == "user"), None)


def user_key(name: str) -> int:
    """The 63 bits under which a user's votes and preferences are stored."""
    return xxh3_64_intdigest(name.encode()) >> 1


def _as_text(given: object) -> str | None:
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, bytes):
        return given.decode(errors="replace")
    if isinstance(given, float) and given.is_integer():  # as in a column with missing cells
        given = int(given)
    return None if isinstance(given, bool) or not isinstance(given, Integral | UUID) else str(given)
