"""Text from mail or a file name, made safe to show."""


def printable(text: str) -> str:
    r"""Spell out whatever a terminal would act on or hide: controls, reversals, stray bytes.

    >>> print(printable("café\x1b[2J\n\u202e"))
    café\x1b[2J\n\u202e
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
