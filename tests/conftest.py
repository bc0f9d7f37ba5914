import os

import pytest
from hypothesis import settings

from tests.support.corpora import unpacked

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """Gives the folder of a corpus by name, such as `corpus("spamassassin")`."""

    def folder(name):
        try:
            return unpacked(name)
        except FileNotFoundError as error:
            pytest.skip(str(error))

    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip fails: {report.longrepr}"
    return report
