"""Writes the API reference from the docstrings. Run `python -m docs.api`, or `make api`."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Protocol

PAGE = Path(__file__).parent / "reference/api.md"

# Each module, and its public names where it has no `__all__`.
MODULES = {
    "filter": None,
    "mail": None,
    "mailboxes": None,
    "evaluation.offline": ["run_offline"],
    "evaluation.feedback": ["Regime"],
    "evaluation.figures": ["Figures", "figures_of"],
    "evaluation.generator": ["generated_mail"],
    "learner": ["Learner"],
    "delayed": ["Delayed", "Ticket"],
    "metrics": ["Regret"],
    "quantile": ["QuantileTracker"],
    "hypotheses": None,
    "realizable": None,
    "agnostic": None,
    "experts": None,
    "linear": None,
    "bandits": None,
    "adversaries": None,
    "errors": ["StreamlearnError"],
}

INTRODUCTION = """\
# API reference

<!-- Generated from the docstrings by `make api`. Edit those, and not this page. -->

This page lists the public Python names, by module. For an introduction, read
[the Python guide](../guide/4-python.md). `SpamFilter`, `MailFeatures`, `SentenceEncoder` and
`StreamlearnError` can also be imported from `streamlearn` itself.
"""


def public_objects():
    """For each module, its public classes and functions in alphabetical order."""
    found = {}
    for path, names in MODULES.items():
        module = import_module(f"streamlearn.{path}")
        objects = [getattr(module, name) for name in sorted(names or module.__all__)]
        found[module] = [one for one in objects if inspect.isclass(one) or inspect.isfunction(one)]
    return found


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("streamlearn")


def signature(name, thing):
    """A call with its defaults. It has no types, which Python versions print differently."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return name + re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", str(inspect.Signature(parameters)))


def prose(text):
    """Join wrapped lines, and escape what Markdown would take for a tag."""
    return re.sub(r"`[^`]*`|<(?=\w)", lambda m: m[0].rjust(2, "\\"), " ".join(text.split()))


def markdown(docstring):
    """A docstring in NumPy's style, as blocks of Markdown."""
    for block in docstring.split("\n\n"):
        if heading := re.match(r"(\w+)\n-+\n", block):
            yield f"**{heading[1]}**"
            block = block[heading.end() :]
        if block.startswith(">>>"):
            yield f"```pycon\n{block}\n```"
        elif fields := re.findall(r"^(\S.*)\n((?: {4}.*\n?)+)", block, re.M):
            yield "\n".join(f"- `{name}`: {prose(text)}" for name, text in fields)
        elif block:
            yield prose(block)


def members(cls, listed):
    """A line for each documented member of a class that no listed base class already shows."""
    shown = {parent for base in cls.__mro__[1:] if base in listed for parent in base.__mro__}
    seen = set()
    for owner in filter(is_ours, cls.__mro__):
        for name, member in vars(owner).items():
            hidden = name.startswith("_") or name in seen or owner in shown
            seen.add(name)
            if hidden:
                continue
            if inspect.isroutine(member) and callable(method := getattr(cls, name)):
                title = signature(name, method)
            elif isinstance(member, property):
                title = name
            else:
                continue
            if text := inspect.getdoc(getattr(cls, name)):
                yield f"- `{title}`: {prose(text.partition('>>>')[0])}"


def entry(thing, listed):
    """The blocks that describe one class or function."""
    name = thing.__name__
    yield f"### {name}"
    is_class = inspect.isclass(thing)
    is_interface = inspect.isabstract(thing) or Protocol in getattr(thing, "__bases__", ())
    if not (is_interface or (is_class and issubclass(thing, Exception | bytes))):
        yield f"`{signature(name, thing)}`"
    yield from markdown(inspect.cleandoc(thing.__doc__))
    if not is_class:
        return
    if base := next((base.__name__ for base in thing.__mro__[1:] if base in listed), None):
        yield f"It is a subclass of [`{base}`](#{base.lower()})."
    if commented := re.findall(r"^    (\w+): .*  # (.*)", inspect.getsource(thing), re.M):
        yield "**Notes on its fields**"
        yield "\n".join(f"- `{field}`: {prose(comment)}" for field, comment in commented)
    if lines := list(members(thing, listed)):
        yield "**Methods and properties**"
        yield "\n".join(lines)


def render():
    """The whole page."""
    modules = public_objects()
    listed = {thing for things in modules.values() for thing in things}
    index, blocks = ["| Module | Names |", "|---|---|"], []
    for module, things in modules.items():
        links = (f"[{thing.__name__}](#{thing.__name__.lower()})" for thing in things)
        index.append(f"| `{module.__name__}` | {', '.join(links)} |")
        blocks += [f"## {module.__name__}", *markdown(inspect.getdoc(module))]
        blocks += [block for thing in things for block in entry(thing, listed)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
