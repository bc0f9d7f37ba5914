"""A search for a few words at once, cheap enough to decide whether a mail needs a closer look."""

from streamlearn.jit import step
from streamlearn.mail.calls import as_array, bytes_kernel
from streamlearn.mail.scanning import Bytes, find
from streamlearn.mail.vectors import BLOCK, first_bit, mask_of_three

CASE_BIT = 0x20


def keywords(*words: str) -> bytes:
    """Prepare words of at least three bytes for `holds_keyword`. A NUL ends each."""
    return b"".join(bytes(byte | CASE_BIT for byte in word.encode()) + b"\0" for word in words)


@bytes_kernel
def holds_keyword(text: bytes, start: int, end: int, words: bytes) -> bool:
    """Tell whether `text[start:end]` holds one of the words, in upper or lower case."""
    return holds_any(as_array(text)[start:end], as_array(words))


@step
def holds_any(raw: Bytes, words: Bytes) -> bool:
    """`holds_keyword` for kernels."""
    start = 0
    while start < len(words):
        end = find(words, start, len(words), 0)
        first, second, last, distance = (
            words[start],
            words[start + 1],
            words[end - 1],
            end - 1 - start,
        )
        for block in range(0, len(raw) - distance, BLOCK):
            starts = mask_of_three(raw, block, first, second, last, distance, CASE_BIT)
            while starts:
                at, same = block + first_bit(starts), 2
                while same < distance and raw[at + same] | CASE_BIT == words[start + same]:
                    same += 1
                if same == distance:
                    return True
                starts &= starts - 1
        start = end + 1
    return False
