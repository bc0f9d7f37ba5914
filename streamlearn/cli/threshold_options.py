"""The options that turn a score into a verdict."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streamlearn.cli.options import option

_HELP = {
    "ham_threshold": "A score up to this is ham; above it, the filter is unsure.",
    "spam_threshold": "A score above this is spam.",
}


def threshold_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add both thresholds to a command, and pass it those that were set as a dict, `thresholds`."""

    @functools.wraps(command)
    def with_thresholds(**arguments: Any) -> Any:
        given = {name: value for name in _HELP if (value := arguments.pop(name)) is not None}
        return command(thresholds=given, **arguments)

    decorated: Callable[..., Any] = with_thresholds
    for name, text in _HELP.items():
        flag = "--" + name.replace("_", "-")
        decorated = option(flag, type=click.FloatRange(0, 1), metavar="SCORE", help=text)(decorated)
    return decorated
