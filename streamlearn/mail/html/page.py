"""Read a page: the text that it shows, its markup and its links."""

import re
from typing import NamedTuple

import numpy as np

from streamlearn.jit import inlined_step, kernel, stage, step
from streamlearn.mail.calls import as_array, as_bytes
from streamlearn.mail.html import colors, tags
from streamlearn.mail.html import visibility as looks
from streamlearn.mail.html.cascade import NO_VARIABLE, new_cascade, style_element
from streamlearn.mail.html.css import FONT_SIZE
from streamlearn.mail.html.entities import entity_table, write_text
from streamlearn.mail.html.markup import markup_and_links
from streamlearn.mail.html.sheets import read_sheets
from streamlearn.mail.html.tokens import SVG, TEXT, Source, attribute_of, tokenize
from streamlearn.mail.html.tree import BODY_NODE, BR, FOREIGN_OBJECT, ROOT, TABLE, A, build_tree
from streamlearn.mail.scanning import (
    Bytes,
    Records,
    Table,
    is_letter,
    key_of,
    write_character,
)

SAW_SPLIT, SAW_ENTITY, SAW_HIDDEN = 16, 32, 64  # after the flags of the text scan
DISGUISES = {SAW_SPLIT: b"split", SAW_ENTITY: b"entity", SAW_HIDDEN: b"hidden"}
WORK_PER_BYTE, LEAST_WORK = 12, 4000  # steps that a page may take to nest and style its elements
FEW_ATTRIBUTES = 16  # that are searched again for each child
PICTURE_SCALE = 1000.0  # a picture may be enlarged without limit

NEWLINE, OVERRIDE, END_OVERRIDE = 0x0A, 0x202E, 0x202C
BDO, DETAILS, DIALOG, FONT, SUMMARY = map(key_of, ["bdo", "details", "dialog", "font", "summary"])
HIDDEN, HREF, OPEN, SIZE, SVG_TEXT = map(key_of, ["hidden", "href", "open", "size", "text"])
OPTION, SELECT, SELECTED = map(key_of, ["option", "select", "selected"])

# Without such a doctype a browser is in quirks mode.
_STANDARDS = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:<\?[^>]*+>\s*+)?<!doctype\s++html"
    rb"(?![^>]{0,80}(?:HTML 4\.0 Trans|HTML 3|HTML 2|(?<!X)HTML 4\.01 Transitional//EN.\s*>))",
    re.IGNORECASE,
)


class Page(NamedTuple):
    """What a page of HTML gives to an excerpt."""

    text: bytes  # what a reader sees
    markup: bytes  # its distinct tags and attributes, each followed by a space
    links: bytes  # their targets, each followed by a space
    disguises: int  # flags for the `DISGUISES` that were found
    too_costly: bool  # from some point on, its styles were not applied


def read_html(html: bytes, markup_budget: int) -> Page:
    """Read a page of UTF-8 HTML, keeping up to `markup_budget` bytes of its markup.

    >>> read_html(b"<style>i { color: white }</style>Buy <i>the minutes</i>now", 99).text.split()
    [b'Buy', b'now']
    """
    return Page(*_read(html, entity_table(), not _STANDARDS.match(html), markup_budget))


@inlined_step
def _inherit(source: Source, nodes: Records, number: int, all_looks: Records, quirks: bool) -> None:
    """Give an element its parent's look, changed as its tag would in any browser."""
    node = nodes[number]
    token, tag, role = source.tokens[node.token], node.tag, node.role
    all_looks[number] = all_looks[max(node.parent, ROOT)]
    look = all_looks[number]
    flags = look.flags & looks.INHERITED | looks.REMOVED * (role & (tags.CODE | tags.UNSHOWN) != 0)
    is_closed = (tag == DETAILS or tag == DIALOG) and attribute_of(source, token, OPEN) < 0
    if (is_closed and tag == DIALOG) or attribute_of(source, token, HIDDEN) >= 0:
        flags |= looks.REMOVED | looks.BY_DEFAULT * (not flags & looks.REMOVED)
    if role & tags.BLOCK or (node.in_svg and tag == SVG_TEXT):
        flags |= looks.BREAKS | looks.BOX
    if is_closed and tag == DETAILS:
        flags |= looks.UNDRAWN
    elif tag == SUMMARY or (node.in_svg and (tag == SVG_TEXT or tag == FOREIGN_OBJECT)):
        flags &= ~looks.UNDRAWN
    elif tag == SVG:
        flags |= looks.UNDRAWN | looks.BOX
        look.scale *= PICTURE_SCALE
        look.color = look.background = colors.ANY_COLOR
    elif tag == OPTION and node.position > 1 and attribute_of(source, token, SELECTED) < 0:
        menu = source.tokens[nodes[node.parent].token]  # unless it has a size, it shows one option
        if menu.tag == SELECT and menu.last - menu.first < FEW_ATTRIBUTES:
            flags |= looks.UNDRAWN * (attribute_of(source, menu, SIZE) < 0)
    elif tag == BDO:
        flags |= looks.OVERRIDES
    elif tag == A and attribute_of(source, token, HREF) >= 0:
        look.color = colors.ANY_COLOR  # blue, or what the body's attributes say
    elif tag == FONT and attribute_of(source, token, SIZE) >= 0:
        look.font_size = FONT_SIZE
    elif role & tags.INLINE_BOX:
        flags |= looks.BOX
        look.font_size, look.color = FONT_SIZE, colors.ANY_COLOR
    elif tag == TABLE and quirks:
        look.font_size, look.color, look.indent = FONT_SIZE, all_looks[BODY_NODE].color, 0.0
    look.flags = flags


@step
def _settle(look: Records, token: int) -> None:
    """Draw the conclusions from an element's tag and style together."""
    if look.flags & looks.OVERRIDES:
        is_reversed = look.flags & looks.RIGHT_TO_LEFT != 0
        look.flags = look.flags & ~looks.REVERSED | looks.REVERSED * is_reversed
    if look.flags & looks.BREAKS:
        takes_no_line = look.flags & looks.OUT_OF_FLOW and looks.is_hidden(look, look.indent < 0)
        if look.flags & looks.REMOVED or takes_no_line:
            look.flags &= ~looks.BREAKS
        else:
            look.block = token


@stage
def _find_looks(
    source: Source, nodes: Records, entities: Table, quirks: bool, work: int
) -> tuple[Records, int]:
    """Each element's look, and how many of `work` steps are left."""
    sheets, cascade = read_sheets(source, nodes), new_cascade(work)
    state, all_looks = cascade.state[0], np.empty(len(nodes), looks.LOOK)
    look = all_looks[ROOT]
    look.flags, look.block, look.variables = 0, 0, NO_VARIABLE
    look.color, look.fill, look.background = colors.BLACK, colors.CURRENT_COLOR, colors.WHITE
    look.font_size, look.scale, look.opacity = FONT_SIZE, 1.0, 1.0
    look.x = look.y = look.indent = 0.0
    for number in range(len(nodes)):
        node, look = nodes[number], all_looks[number]
        token = source.tokens[node.token]
        if token.kind == TEXT:
            continue
        state.work -= token.last - token.first
        if state.work <= 0:  # all the rest counts as shown
            all_looks[number] = all_looks[ROOT]
            look.flags = looks.BREAKS * (node.role & tags.BLOCK != 0)
            continue
        _inherit(source, nodes, number, all_looks, quirks)
        if not look.flags & looks.REMOVED or look.flags & looks.BY_DEFAULT:
            state.inherited = look.variables
            style_element(source, nodes, number, sheets, entities, cascade, quirks)
            look.variables = state.variables
            if state.present:
                style = looks.Style(sheets.css, cascade.values, state.present, quirks)
                in_flex = number != ROOT and all_looks[node.parent].flags & looks.FLEXIBLE != 0
                looks.apply_style(style, node.role, look, in_flex)
        _settle(look, node.token)
    return all_looks, cascade.state["work"][0]  # `state` alone would not keep its array alive


@step
def _holds_letter(html: Bytes, token: Records) -> bool:
    for at in range(token.start, token.end):  # noqa: SIM110 (numba has no generators here)
        if is_letter(html[at]):
            return True
    return False


@stage
def _shown_text(
    source: Source, nodes: Records, all_looks: Records, entities: Table
) -> tuple[bytes, int]:
    html = source.html
    # A reference may grow by a byte, and a node may add a line end and an override.
    text = np.empty(len(html) * 4 // 3 + 4 * len(nodes) + 4, np.uint8)
    n = saw = block = 0
    first_line, is_reversed = True, False
    for number in range(BODY_NODE + 1, len(nodes)):
        node = nodes[number]
        token = source.tokens[node.token]
        is_text = token.kind == TEXT
        look = all_looks[node.parent if is_text else number]
        if is_text and nodes[node.parent].role & tags.CODE:
            continue
        if is_text and looks.is_hidden(look, first_line and look.block == block):
            if not (saw & SAW_HIDDEN or look.flags & looks.UNDRAWN):  # a menu is no disguise
                saw |= SAW_HIDDEN * _holds_letter(html, token)
            continue
        # A block that is opened again, after tags that overlap, is still the same block.
        if look.block != block and (is_text or look.flags & looks.BREAKS):
            text[n] = NEWLINE
            n, block, is_reversed = n + 1, look.block, False
            first_line = not is_text and node.tag != BR
        if not is_text:
            continue
        if is_reversed != (look.flags & looks.REVERSED != 0):
            is_reversed = not is_reversed
            n = write_character(OVERRIDE if is_reversed else END_OVERRIDE, text, n)
        written, entity = write_text(html, token.start, token.end, entities, text, n)
        saw |= SAW_ENTITY * entity
        saw |= SAW_SPLIT * (n > 0 and is_letter(text[n - 1]) and is_letter(text[n]))
        n = written
    return as_bytes(text[:n]), saw


@kernel
def _read(
    html: bytes, entities: Table, quirks: bool, markup_budget: int
) -> tuple[bytes, bytes, bytes, int, bool]:
    source = tokenize(as_array(html))
    markup, links = markup_and_links(source, entities, markup_budget)
    nodes, work = build_tree(source.tokens, quirks, WORK_PER_BYTE * len(html) + LEAST_WORK)
    all_looks, work = _find_looks(source, nodes, entities, quirks, work)
    text, saw = _shown_text(source, nodes, all_looks, entities)
    return text, markup, links, saw, work <= 0
