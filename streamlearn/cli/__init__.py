"""The `streamlearn` command. Each command's module imports its heavy parts only when it runs."""

import sys
from importlib import import_module

import click

from streamlearn.cli.options import config_option
from streamlearn.errors import StreamlearnError

COMMANDS: list[str] = [
    "demo",
    "evaluate",
    "train",
    "classify",
    "duel",
    "run",
    "replay",
    "label",
    "status",
    "rollback",
    "export",
]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="streamlearn")
def streamlearn() -> None:
    """A streaming spam filter and online-learning library.

    Options come from flags, then STREAMLEARN_* variables, then the TOML file given by --config.
    """


for _name in COMMANDS:
    _command = getattr(import_module(f"streamlearn.cli.{_name}"), _name)
    streamlearn.add_command(config_option(_command))

FAILURE = 3  # `classify` gives its verdicts the lower codes


def main() -> None:
    """Run a command; what the user can mend ends in one line and a non-zero exit."""
    try:
        sys.exit(streamlearn(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.ClickException as error:
        click.echo(f"streamlearn: {error.format_message()}", err=True)
    except (StreamlearnError, OSError) as error:
        click.echo(f"streamlearn: {error}", err=True)
    except click.Abort:
        sys.exit(130)
    sys.exit(FAILURE)
