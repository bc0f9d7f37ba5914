"""Nest a page's tokens as a browser does, also where tags are left open or overlap."""

from typing import NamedTuple

import numpy as np

from streamlearn.jit import inlined_step, stage, step
from streamlearn.mail.html import tags
from streamlearn.mail.html.tokens import BODY, EMPTY, END, HTML, IMPLIED, SVG, TEXT
from streamlearn.mail.scanning import Records, Table, key_of, record_type

# Nodes are in the order of their tokens, so each comes after its parent. `previous`, `position`
# and `last_child` count elements only. An element that is `inert` lies in a template.
NODE = record_type("token tag role parent previous position last_child in_svg inert")
ROOT, BODY_NODE, NO_NODE = 0, 1, -1
MAX_DEPTH = 512  # as in Chromium
MAX_REOPENED = 16

A, BR, DD, DIV, DT, FORM, HEAD, P = map(key_of, ["a", "br", "dd", "div", "dt", "form", "head", "p"])
TABLE, TEMPLATE, TR, FOREIGN_OBJECT = map(key_of, ["table", "template", "tr", "foreignobject"])
_BUILDER = record_type("count depth waiting work")


class _Builder(NamedTuple):
    tokens: Records
    nodes: Records
    stack: Table  # the nodes that are open, outermost first
    reopen: Table  # formatting tokens that were closed with a block, and that go on after it
    state: Records  # how many of those three are in use, and the steps that may still be taken


@inlined_step
def _append(tree: _Builder, token: int) -> int:
    """Add a node inside the innermost open element, and return its number."""
    nodes, state, read = tree.nodes, tree.state[0], tree.tokens[token]
    parent = tree.stack[state.depth - 1]
    if not read.role & (tags.TABLE_PART | tags.HEAD) and read.tag != TEMPLATE:
        while nodes[parent].role & tags.TABLE_FRAME:
            parent = nodes[parent].parent
    number = state.count
    state.count += 1
    node, outer = nodes[number], nodes[parent]
    node.token, node.tag, node.role, node.parent = token, read.tag, read.role, parent
    node.previous, node.position, node.last_child = outer.last_child, 1, NO_NODE
    node.in_svg = read.tag == SVG or (outer.in_svg != 0 and outer.tag != FOREIGN_OBJECT)
    node.inert = outer.inert != 0 or outer.tag == TEMPLATE
    in_head = read.role & tags.HEAD != 0 and parent == BODY_NODE and outer.last_child == NO_NODE
    if read.kind != TEXT and not in_head:
        if node.previous != NO_NODE:
            node.position = nodes[node.previous].position + 1
        outer.last_child = number
    return int(number)


@step
def _open(tree: _Builder, token: int) -> None:
    state = tree.state[0]
    state.depth = min(state.depth, MAX_DEPTH - 1)
    tree.stack[state.depth] = _append(tree, token)
    state.depth += 1


@step
def _find_open(tree: _Builder, tag: int, role: int, stop: int) -> int:
    """The depth of the innermost element with this tag or role, or 0 if a `stop` comes first."""
    state = tree.state[0]
    for depth in range(state.depth - 1, BODY_NODE, -1):
        node = tree.nodes[tree.stack[depth]]
        if node.tag == tag or node.role & role:
            return depth
        state.work -= 1
        if node.role & stop or state.work < 0:
            break
    return 0


@step
def _close(tree: _Builder, depth: int) -> None:
    """Close the element at `depth`, if any, with those inside it."""
    state = tree.state[0]
    if not depth:
        return
    for inner in range(depth, state.depth):
        node = tree.nodes[tree.stack[inner]]
        if node.role & tags.SCOPE:
            state.waiting = 0
            break
        if inner > depth and node.role & tags.FORMATTING and state.waiting < MAX_REOPENED:
            tree.reopen[state.waiting] = node.token
            state.waiting += 1
    state.depth = depth


@step
def _end_formatting(tree: _Builder, tag: int, room: int) -> None:
    """End a formatting element. The blocks that began inside it go on outside it."""
    state = tree.state[0]
    for place in range(state.waiting):
        if tree.tokens[tree.reopen[place]].tag == tag:
            state.waiting -= 1
            for later in range(place, state.waiting):
                tree.reopen[later] = tree.reopen[later + 1]
            return
    depth = _find_open(tree, tag, 0, tags.SCOPE)
    if depth:
        inside, state.depth = state.depth, depth
        for inner in range(depth + 1, min(inside, depth + 1 + room)):
            node = tree.nodes[tree.stack[inner]]
            if node.role & (tags.BLOCK | tags.FORMATTING):
                _open(tree, node.token)


@step
def _depth_ended_by(tree: _Builder, tag: int, role: int) -> int:
    """The depth of the element that an end tag closes, or 0."""
    stop = tags.SCOPE if role & (tags.BLOCK | tags.SCOPE) else tags.SCOPE | tags.BLOCK
    if tag == TEMPLATE or tag == TABLE:
        stop = 0
    depth = _find_open(tree, tag, role & tags.HEADING, 0 if role & tags.TABLE_PART else stop)
    if role & tags.TABLE_PART and depth < _find_open(tree, TABLE, 0, 0):
        return 0
    return depth


@step
def _depth_replaced_by(tree: _Builder, tag: int, role: int) -> int:
    """The depth of the element that a start tag closes, or 0; -1 if the tag is to be ignored."""
    state = tree.state[0]
    top = tree.nodes[tree.stack[state.depth - 1]]
    if role & tags.TABLE_PART:
        table = _find_open(tree, TABLE, 0, 0)
        if not table:
            return -1
        depth = table + 1  # a cell stays in the open row, and a row in the open group of rows
        while depth < state.depth and (role & tags.CELL or tag == TR):
            outer = tree.nodes[tree.stack[depth]]
            if not outer.role & tags.TABLE_FRAME or outer.tag == tag or outer.tag == TABLE:
                break
            depth += 1
        return depth
    if top.role & tags.TABLE_FRAME and (tag == FORM or tag == TABLE):
        return -1 if tag == FORM else _find_open(tree, tag, 0, 0)
    if role & top.role & tags.HEADING:
        return int(state.depth - 1)
    if role & tags.ITEM:
        for depth in range(state.depth - 1, max(BODY_NODE, state.depth - MAX_REOPENED), -1):
            outer = tree.nodes[tree.stack[depth]]
            if outer.tag == tag or outer.tag + tag == DD + DT:
                return depth
            if outer.role & tags.BLOCK and outer.tag != DIV and outer.tag != P:
                break
    if role & tags.ENDS_PARAGRAPH:  # a paragraph holds no block, so the search may stop at one
        return _find_open(tree, P, 0, tags.SCOPE | tags.BLOCK)
    return 0


@stage
def build_tree(tokens: Records, quirks: bool, work: int) -> tuple[Records, int]:
    """The page's nodes, and how many of `work` steps are left."""
    spare = len(tokens) + MAX_REOPENED  # for the elements that are opened a second time
    nodes = np.empty(len(tokens) + spare, NODE)
    stack, reopen = np.empty(MAX_DEPTH + 1, np.int64), np.empty(MAX_REOPENED, np.int64)
    tree = _Builder(tokens, nodes, stack, reopen, np.empty(1, _BUILDER))
    state = tree.state[0]
    state.count, state.depth, state.waiting, state.work = IMPLIED, IMPLIED, 0, work
    for number in range(IMPLIED):
        node = nodes[number]
        node.token, node.tag, node.role = number, tokens[number].tag, tokens[number].role
        node.parent, node.previous, node.position = number - 1, NO_NODE, number + 1
        node.last_child = BODY_NODE if number == ROOT else NO_NODE
        node.in_svg = node.inert = 0
        stack[number] = number
    for number in range(IMPLIED, len(tokens)):
        token = tokens[number]
        tag, role, room = token.tag, token.role, spare - (state.count - number)
        if tag == HEAD or tag == HTML or tag == BODY:
            implied = nodes[ROOT if tag == HTML else BODY_NODE]
            if token.kind == END or token.first == token.last or tag == HEAD:
                continue
            if implied.token < IMPLIED:
                implied.token = number
                continue
        if token.kind == END and tag != BR:
            if role & tags.FORMATTING:
                _end_formatting(tree, tag, max(room, 0))
                continue
            depth = _depth_ended_by(tree, tag, role)
            _close(tree, depth)
            if tag == P and not depth:  # a browser makes an empty paragraph of it
                _append(tree, number)
            continue
        while role & tags.ENDS_SVG and nodes[stack[state.depth - 1]].in_svg:
            if nodes[stack[state.depth - 1]].tag == FOREIGN_OBJECT:
                break
            state.depth -= 1
        if tag == A:
            _end_formatting(tree, tag, max(room, 0))
        elif role & (tags.BLOCK | tags.TABLE_PART):
            kept = tags.ENDS_PARAGRAPH if quirks and tag == TABLE else 0
            depth = _depth_replaced_by(tree, tag, role & ~kept)
            if depth < 0:
                continue
            _close(tree, depth)
        if role & tags.CELL:
            state.waiting = 0
        top = nodes[stack[state.depth - 1]]
        if not role & (tags.BLOCK | tags.HEAD) and not top.role & tags.TABLE_FRAME:
            for place in range(min(state.waiting, spare - (state.count - number))):
                _open(tree, reopen[place])
            state.waiting = 0
        is_empty = token.kind == EMPTY and (top.in_svg != 0 or tag == SVG)
        if token.kind == TEXT or role & tags.VOID or is_empty:
            _append(tree, number)
        else:
            _open(tree, number)
    # Through `tree`: a record keeps no array alive, so numba would free `state` before this line.
    return nodes[: tree.state["count"][0]], tree.state["work"][0]
