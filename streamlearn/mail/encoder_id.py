"""What identifies a sentence encoder, and how its vectors are written in excerpts."""

from typing import Annotated

import msgspec
import pybase64

from streamlearn.mail.excerpt import Excerpt

MAX_DIMENSIONS = 1024  # what learns from the vectors grows with the square of this


class EncoderId(msgspec.Struct, frozen=True):
    """An encoder, as a model file and the shared settings record it.

    A vector has a signed byte for each dimension, since floats differ between machines. It is
    written in base64 after its encoder's digest, so that no other encoder's is taken for it.

    >>> one, other = EncoderId("/models/one", "1" * 16, 3), EncoderId("/models/two", "2" * 16, 3)
    >>> excerpt = Excerpt.from_sections([b""] * 4).with_vector(one.packed(b"abc"))
    >>> one.vector_in(excerpt), other.vector_in(excerpt)
    (b'abc', None)
    """

    source: str  # NAME@COMMIT on the model hub, or the absolute path of a folder
    digest: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]  # of its files
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=MAX_DIMENSIONS)]

    def packed(self, vector: bytes) -> bytes:
        """The excerpt's section for a vector. An empty one says that the text has no meaning."""
        return self.digest.encode() + pybase64.b64encode(vector)

    def vector_in(self, excerpt: Excerpt) -> bytes | None:
        """This encoder's vector for a mail, or None if it has not read the mail."""
        section = excerpt.sections.vector
        if not section.startswith(self.digest.encode()):
            return None
        return pybase64.b64decode(section[len(self.digest) :])
