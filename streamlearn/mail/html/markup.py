"""A page's distinct tags and attributes, as words, and the targets of its links."""

import numpy as np

from streamlearn.jit import inlined_step, stage
from streamlearn.mail.calls import as_bytes
from streamlearn.mail.html.entities import write_text
from streamlearn.mail.html.tokens import END, IMPLIED, TEXT, Source
from streamlearn.mail.scanning import Bytes, Table, extend_key, flag_table, lookup, lower

SPACE, QUOTE, APOSTROPHE = b" \"'"
MAX_WORD = 28
MAX_LINK = 256  # reaches the true host inside a gateway's link
SEEN_SLOTS = 512

_LINKS = flag_table({1: "href src action background xlink:href"})


@inlined_step
def _note(html: Bytes, start: int, end: int, key: int, seen: Table, markup: Bytes, m: int) -> int:
    """Append a word to the markup, in lower-case ASCII, unless it is there already."""
    slot = (key * 0x5851F42D4C957F2D) >> 40 & SEEN_SLOTS - 1
    if seen[slot] == key or end - start > MAX_WORD or m + end - start >= len(markup):
        return m
    seen[slot] = key
    for at in range(start, end):
        if SPACE < html[at] < 127 and html[at] != QUOTE and html[at] != APOSTROPHE:
            markup[m] = lower(html[at])
            m += 1
    markup[m] = SPACE
    return m + 1


@stage
def markup_and_links(source: Source, entities: Table, budget: int) -> tuple[bytes, bytes]:
    """Up to `budget` bytes of markup words, and the link targets. A space follows each."""
    html = source.html
    markup = np.empty(budget, np.uint8)
    links = np.empty(len(html) * 4 // 3 + 4, np.uint8)  # a reference may grow by a byte
    seen = np.zeros(SEEN_SLOTS, np.int64)
    m = k = 0
    for token in source.tokens[IMPLIED:]:
        if token.kind != TEXT and token.kind != END:
            m = _note(html, token.start, token.end, token.tag, seen, markup, m)
        for row in range(token.first, token.last):
            attribute = source.attributes[row]
            key, start = attribute.name, attribute.start
            value, end = attribute.value, attribute.value_end
            m = _note(html, start, attribute.name_end, key, seen, markup, m)
            if value < end <= start + MAX_WORD:
                for at in range(value, end):
                    key = extend_key(key, html[np.uint64(at)] | 32)
                m = _note(html, start, end, key, seen, markup, m)
            if lookup(_LINKS, attribute.name):
                k, _ = write_text(html, value, min(end, value + MAX_LINK), entities, links, k)
                links[k] = SPACE
                k += 1
    return as_bytes(markup[:m]), as_bytes(links[:k])
