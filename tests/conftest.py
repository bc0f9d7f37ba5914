import os
from collections import Counter
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import settings

from tests.support.broker import Broker
from tests.support.cluster import ThreeBrokers
from tests.support.corpora import NO_CORPORA, unpacked
from tests.support.engines import Site
from tests.support.prometheus import Prometheus
from tests.support.service import Service

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _or_skip(make, *arguments):
    """What `make` needs and cannot find, it names in a FileNotFoundError."""
    try:
        return make(*arguments)
    except FileNotFoundError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def corpus():
    """Gives the folder of a corpus by name, such as `corpus("spamassassin")`."""
    return partial(_or_skip, unpacked)


@pytest.fixture(scope="session")
def new_broker(tmp_path_factory):
    """Gives a broker to start with `with`, for a test that stops it or sets it up differently."""
    return lambda **options: _or_skip(partial(Broker, tmp_path_factory.mktemp("kafka"), **options))


@pytest.fixture(scope="session")
def broker(new_broker):
    with new_broker() as running:
        yield running


@pytest.fixture(scope="module")
def three_brokers(tmp_path_factory):
    with _or_skip(ThreeBrokers, tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def service(broker, tmp_path, request):
    """An indirect parameter gives the number of partitions."""
    with Service(broker.address, tmp_path, getattr(request, "param", 2)) as fresh:
        yield fresh


@pytest.fixture
def site(tmp_path_factory):
    """Starts an engine on an SQLite journal of its own: `site(scorer, **settings)`."""
    with ExitStack() as stack:
        yield lambda *scorer, **settings: Site(
            stack, tmp_path_factory.mktemp("site"), *scorer, **settings
        )


@pytest.fixture
def prometheus(tmp_path):
    """Gives a Prometheus to start with `with`: `prometheus(ports, rule_files)`."""
    return partial(Prometheus, tmp_path / "prometheus")


def _lacks_corpora(report):
    return NO_CORPORA in str(report.longrepr)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and not _lacks_corpora(report):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip fails: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    skipped = filter(_lacks_corpora, terminalreporter.stats.get("skipped", []))
    if files := Counter(report.nodeid.partition("::")[0] for report in skipped):
        terminalreporter.section(f"left out for want of corpora: {files.total()}", yellow=True)
        for file, count in sorted(files.items()):
            terminalreporter.line(f"{count:4} in {file}")
