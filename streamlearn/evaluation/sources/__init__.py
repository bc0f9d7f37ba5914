"""Mail on disk as a stream of examples: mailboxes, index files and tables."""

from streamlearn.evaluation.sources.example import Example
from streamlearn.evaluation.sources.labelled import labelled
from streamlearn.evaluation.sources.mailboxes import mailbox

__all__ = ["Example", "labelled", "mailbox"]
