"""The options that say how labels reach the filter, shared by `evaluate` and `replay`."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from streamlearn.cli.options import option
from streamlearn.evaluation.feedback import Regime

Command = Callable[..., Any]

_SHARE: dict[str, Any] = {"type": click.FloatRange(0, 1), "metavar": "SHARE"}


def feedback_options(delay: int = 0, random_delay: bool = False) -> Callable[[Command], Command]:
    """Add the options of a `Regime` to a command, and pass it one argument, `regime`."""
    options = [
        option(
            "--delay",
            type=click.IntRange(min=0),
            default=delay,
            metavar="N",
            help="A mail's label arrives after N later mails have been scored.",
        ),
        option(
            "--random-delay/--fixed-delay",
            default=random_delay,
            help="Draw each delay at random, with mean --delay.",
        ),
        option("--labelled", default=1.0, help="Share of mails that get a label.", **_SHARE),
        option("--wrong", default=0.0, help="Share of labels that are flipped.", **_SHARE),
        option("--only-delivered", is_flag=True, help="Label no mail whose verdict was spam."),
        option("--only-mistakes", is_flag=True, help="Label only lost ham and missed spam."),
        option("--seed", default=0, help="Fixes which labels are late, missing or wrong."),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_regime(**arguments: Any) -> Any:
            regime = Regime(**{field.name: arguments.pop(field.name) for field in fields(Regime)})
            return command(regime=regime, **arguments)

        decorated: Command = with_regime
        for add in reversed(options):
            decorated = add(decorated)
        return decorated

    return decorate
