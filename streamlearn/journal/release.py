"""What engines must have in common to fold one journal to the same state."""

import msgspec

from streamlearn.errors import StreamlearnError
from streamlearn.filter import VERSIONS, Versions

FORMAT = 3  # of journal records, snapshots and the state database


class Release(msgspec.Struct, frozen=True):
    """The stored format, and the versions of how mail is read, hashed and learned."""

    format: int
    versions: Versions

    def newer_than(self, other: "Release") -> bool:
        """Whether the format or any version is higher here than in `other`."""
        return self.format > other.format or bool(self.versions.newer_than(other.versions))


FIRST = Release(1, Versions(excerpt=1, hashing=1, rule=1))
CURRENT = Release(FORMAT, VERSIONS)


def require_readable(what: str, stored_format: int) -> None:
    """Refuse stored data whose format is newer than this release's."""
    if stored_format > FORMAT:
        raise StreamlearnError(
            f"{what} has format {stored_format}, and this release reads up to {FORMAT}: "
            "upgrade streamlearn"
        )


def require_foldable(release: Release) -> None:
    """Refuse a journal that a newer release has taken over."""
    require_readable("the journal", release.format)
    if steps := release.versions.newer_than(CURRENT.versions):
        raise StreamlearnError(
            f"a newer release has upgraded the journal (its {' and '.join(steps)} version is "
            "higher than this release's): upgrade streamlearn here too"
        )


def require_upgraded(release: Release) -> None:
    """Refuse to write to the journal of older workers, since that would stop them."""
    require_foldable(release)
    if release != CURRENT:
        raise StreamlearnError(
            "the service still runs an older release: upgrade a worker first, or use that "
            "release's command"
        )
