"""The options for the settings that all workers share."""

from typing import Any

import click

from streamlearn.cli.ignore_options import ignore_header_option, ignore_text_option
from streamlearn.cli.options import option, option_group
from streamlearn.cli.quantities import DURATION, DURATION_OR_OFF, SIZE, Number
from streamlearn.cli.threshold_options import ham_cost_option

_RETENTION = [
    option(
        "--label-window", type=DURATION, help="How long a mail waits for its label; at first 7d."
    ),
    option(
        "--rollback-horizon", type=DURATION, help="How far back a rollback can go; at first 2d."
    ),
    option("--snapshot-interval", type=DURATION, help="Time between snapshots; at first 1h."),
]


def given_settings(**values: Any) -> dict[str, Any]:
    """The values of the options that were set, by field of `Settings`."""
    if values.get("store_cap"):
        values["store_cap"] = int(values["store_cap"])
    for name in "ignored_headers", "ignored_texts":  # an empty value clears the list
        values[name] = [text for text in values[name] if text] if values.get(name) else None
    return {name: value for name, value in values.items() if value is not None}


# Just those that decide how long the journal is kept.
retention_options = option_group("shared", given_settings, *_RETENTION)

SHARED_OPTIONS = [
    *_RETENTION,
    option("--label-wait", type=DURATION, help="How long a label waits for its mail; at first 1h."),
    option(
        "--silence",
        type=DURATION_OR_OFF,
        help="Learn from a mail that has had no label for this long, or `off`; at first 1d.",
    ),
    option("--store-cap", type=SIZE, help="Disk for waiting mail; at first 10GB."),
    option(
        "--id-source",
        type=click.Choice(["auto", "json", "key", "message-id", "hash"]),
        help="Where a mail's id comes from. At first auto: the first of the others that it has.",
    ),
    option(
        "--authserv-id",
        metavar="NAME",
        help="The name in your own server's Authentication-Results, which `allow` needs.",
    ),
    option(
        "--authserv-cleaned/--no-authserv-cleaned",
        default=None,
        help="Declare that something else removes forged Authentication-Results from all mail.",
    ),
    ham_cost_option,
    option(
        "--audit",
        type=Number(0, 1),
        metavar="SHARE",
        help="Draw this share of mail by lot, for `streamlearn review`; at first 0.",
    ),
    ignore_header_option,
    ignore_text_option,
]
