import pytest

from tests.support.corpora import labelled_mail


@pytest.fixture(scope="session")
def real_mail(corpus):
    """A spread of old and new mail."""
    old, new = labelled_mail(corpus("spamassassin")), labelled_mail(corpus("modern-spam"))
    return [raw for raw, _ in old[::20] + new[::20]]
