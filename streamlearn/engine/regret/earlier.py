"""The earlier model as a comparator: what a rollback would have served."""

from streamlearn.engine.regret.tally import is_overruled
from streamlearn.filter import Served

# The older copy judges, so that it is never only minutes old, while the newer one comes of age.
COPIES = 2


def differs(earlier_blocks: bool, served: Served) -> bool:
    """Whether the earlier model would block a mail that was delivered, or the reverse."""
    return earlier_blocks != (served.verdict == "spam") and not is_overruled(served)
