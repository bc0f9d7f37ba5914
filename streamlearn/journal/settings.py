"""The settings that all engines on one journal share. The journal holds them."""

from typing import Any, Literal

import msgspec

from streamlearn.filter.regret import HAM_COST
from streamlearn.filter.verdict import HAM_THRESHOLD, SPAM_THRESHOLD
from streamlearn.journal.ids import IdSource
from streamlearn.mail.encoder_id import EncoderId

HOUR = 3600.0
DAY = 24 * HOUR

BUILTIN = "builtin"

Role = Literal["expert", "shadow"]


class Settings(msgspec.Struct, frozen=True):
    """The shared settings in force. Times are in seconds."""

    label_window: float = 7 * DAY  # how long a mail waits for its label
    label_wait: float = HOUR  # how long a label waits for its mail
    silence: float = DAY  # after which a mail with no label may teach; 0 is never
    store_cap: int = 10 * 10**9  # bytes of waiting mail
    rollback_horizon: float = 2 * DAY
    snapshot_interval: float = HOUR
    spam_threshold: float = SPAM_THRESHOLD
    ham_threshold: float = HAM_THRESHOLD
    caution: bool = True
    max_ham_loss: float | None = None
    ham_cost: float = HAM_COST  # of a lost ham, where a missed spam costs 1
    audit: float = 0.0  # the share of mail that is drawn for review
    experts: tuple[str, ...] = ()  # the names of the added models that have a say
    shadows: tuple[str, ...] = ()  # and of those that have none
    named: tuple[str, ...] = ()  # those of both that are named learners, and not the operator's own
    learner: str = BUILTIN  # the live model: a name, or MODULE:ATTRIBUTE
    id_source: IdSource = "auto"
    authserv_id: str | None = None  # the server whose Authentication-Results are believed
    authserv_cleaned: bool = False  # the operator's word that forged ones are removed before us
    first_pass: bool = False  # whether the milter that started last has a first pass to do that
    ignored_headers: tuple[str, ...] = ()  # as for `SpamFilter`
    ignored_texts: tuple[str, ...] = ()
    encoder: EncoderId | None = None

    @property
    def own_learner(self) -> str | None:
        """The learner's import path, if it is the operator's own. No model file holds that one."""
        return self.learner if ":" in self.learner else None

    @property
    def own_added(self) -> list[str]:
        """The names of the experts and shadows that are the operator's own."""
        return [name for name in self.experts + self.shadows if name not in self.named]

    def trusted_authserv(self, cleaned: bool | None) -> str | None:
        """The server whose Authentication-Results count, in a mail with this `Email.cleaned`."""
        return self.authserv_id if (self.authserv_cleaned if cleaned is None else cleaned) else None

    @property
    def journal_retention(self) -> float:
        """How long journal records are needed.

        The oldest snapshot that a rollback may start from needs the mail that was waiting then.
        """
        return self.label_window + self.rollback_horizon + 2 * self.snapshot_interval


class SettingsChange(msgspec.Struct, frozen=True):
    """Some settings to change. The rest stay, so engines that start together undo nothing.

    `values` has new values by field of `Settings`. `roles` gives added models a role by name, and
    None drops one. `named` says which of those are named learners.
    `additions` has items to add to settings that are lists.
    """

    values: dict[str, Any] = {}
    roles: dict[str, Role | None] = {}
    additions: dict[str, list[str]] = {}
    named: list[str] = []

    def applied_to(self, settings: Settings) -> Settings:
        """The settings after this change."""
        values = msgspec.to_builtins(settings) | msgspec.to_builtins(self.values)
        added = {name: sorted({*values[name], *items}) for name, items in self.additions.items()}
        new = msgspec.convert(values | added, Settings)
        roles = dict.fromkeys(new.experts, "expert") | dict.fromkeys(new.shadows, "shadow")
        roles_now = {name: role for name, role in {**roles, **self.roles}.items() if role}
        named = ({*new.named} - self.roles.keys() | {*self.named}) & roles_now.keys()
        if new.learner in named:  # it has one role
            del roles_now[new.learner]
        return msgspec.structs.replace(
            new,
            experts=tuple(sorted(name for name, role in roles_now.items() if role == "expert")),
            shadows=tuple(sorted(name for name, role in roles_now.items() if role == "shadow")),
            named=tuple(sorted(named & roles_now.keys())),
        )
