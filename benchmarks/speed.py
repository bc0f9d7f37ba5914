"""Every interface beside its peer: `python -m benchmarks.speed [SECTION...]`."""

import os
import platform
import time

import click

from benchmarks import features, forms, offline, pipeline, servers, service

# A section takes no arguments and yields a header, then rows. Its docstring is the table's title.
SECTIONS = {
    section.__name__: section
    for module in (offline, forms, servers, features, service, pipeline)
    for section in module.SECTIONS
}


def print_table(rows):
    """As Markdown, each row as soon as it is measured."""
    for number, row in enumerate(rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
        if number == 0:
            click.echo("|---" + "|--:" * (len(row) - 1) + "|")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(names):
    """Run the named sections, or all of them."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    click.echo(f"{machine}; load average {os.getloadavg()[0]:.1f} at the start.")
    for name in names or SECTIONS:
        click.echo(f"\n{SECTIONS[name].__doc__}:\n")
        start = time.monotonic()
        print_table(SECTIONS[name]())
        click.echo(f"\n`{name}` took {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main()
