"""The options that turn a score into a verdict. A command gets those set, as `thresholds`."""

from typing import Any

import click

from streamlearn.cli.options import option, option_group
from streamlearn.cli.quantities import Number

_SCORE: dict[str, Any] = {"type": click.FloatRange(0, 1), "metavar": "SCORE"}

caution_option = option(
    "--caution",
    type=click.BOOL,
    metavar="on|off",
    help="The filter blocks nothing on probation, and must be surer while it knows little. With "
    "`off`, the threshold alone decides.",
)


class _ShareOrOff(Number):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(1 if str(value).lower() == "off" else value, param, ctx)


ham_loss_option = option(
    "--max-ham-loss",
    type=_ShareOrOff(0, 1, min_open=True),
    metavar="SHARE",
    help="Keep the ham lost to this share, such as 0.001, or `off`. It needs fair labels: of all "
    "mail, or from --audit.",
)

THRESHOLD_OPTIONS = [
    option("--spam-threshold", help="A score above this is spam.", **_SCORE),
    option("--ham-threshold", help="A score up to this is ham; above it, unsure.", **_SCORE),
    caution_option,
    ham_loss_option,
]

threshold_options = option_group(
    "thresholds",
    lambda **values: {name: value for name, value in values.items() if value is not None},
    *THRESHOLD_OPTIONS,
)

ham_cost_option = option(
    "--ham-cost",
    type=Number(0, 10**6, min_open=True),
    metavar="COST",
    help="In regret, a lost ham costs this, and a missed spam 1. 10 unless set.",
)
