"""The `streamlearn` command. Each command's module imports its heavy parts only when it runs."""

import atexit
import gc
import os
import signal
import sys
import traceback

import click

from streamlearn.cli.lazy_commands import LazyCommands
from streamlearn.errors import StreamlearnError
from streamlearn.printable import printable

COMMANDS: list[str] = [  # each as MODULE or MODULE.FUNCTION
    "demo",
    "evaluate",
    "train",
    "classify",
    "duel",
    "serve",
    "run",
    "replay",
    "label",
    "status",
    "history",
    "why",
    "review",
    "rules.allow",
    "rules.deny",
    "rollback",
    "forget",
    "backup",
    "export",
    "import_",
    "topics",
    "repair",
]


@click.group(
    commands=LazyCommands(COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="streamlearn")
def streamlearn() -> None:
    """A streaming spam filter and online-learning library.

    Options come from flags, then STREAMLEARN_* variables, then the TOML file given by --config.
    """


FAILURE = 3  # `classify` gives its verdicts the lower codes


def main() -> None:
    """Run a command; what the user can mend ends in one line and a non-zero exit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrices here, and idle threads spin
    # Importing numba, and leaving, would spend a quarter of their time in the collector.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for number in signal.SIGTERM, signal.SIGHUP:  # unwind, so that unfinished files are removed
        if signal.getsignal(number) == signal.SIG_DFL:  # and not as under nohup
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        sys.exit(streamlearn(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.ClickException as error:
        click.echo(f"streamlearn: {printable(' '.join(error.format_message().split()))}", err=True)
    except (StreamlearnError, OSError) as error:
        click.echo(f"streamlearn: {printable(str(error))}", err=True)
    except click.Abort as abort:
        if not isinstance(abort.__cause__, EOFError):  # which click takes for Ctrl-D
            sys.exit(130)
        traceback.print_exception(abort.__cause__)
    except Exception:
        traceback.print_exc()  # Python's own exit code for this, 1, would mean ham
    sys.exit(FAILURE)
