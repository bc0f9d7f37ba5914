"""The fold's part in `forget`: it erases a user, and keeps a new model from bringing them back."""

from streamlearn.engine.join import Join
from streamlearn.engine.ledger import Ledger
from streamlearn.filter import model_file
from streamlearn.filter.users.state import UserState
from streamlearn.journal.entries import ModelSwap
from streamlearn.journal.snapshot_format import block_id
from streamlearn.usernames import user_key

REMEMBERED = 10_000  # forgotten users, besides those whose mail a restore would still read


def erase_user(ledger: Ledger, join: Join, user: str, place: int) -> list[int]:
    """Erase a user's stored mail and its copies, and their name from labels. Give the blocks.

    `place` is the entry's block id.
    """
    key, forgotten = user_key(user), ledger.forgotten
    join.mails.owners.note(ledger.offset, key, join.mails.copied_mail_of(key))
    join.labels.release_from(blocks := join.mails.erase(key, before=place))
    join.labels.anonymize(user)
    ledger.labels["unmatched"] += join.early.drop_from(user)
    forgotten.pop(key, None)
    forgotten[key] = place
    oldest_block, _ = join.mails.oldest() or (place, 0)
    while len(forgotten) > REMEMBERED and forgotten[first := next(iter(forgotten))] < oldest_block:
        del forgotten[first]
    return blocks


def users_after(swap: ModelSwap, model: bytes, live: UserState, ledger: Ledger) -> UserState:
    """The users' state that goes with a new model, without what was forgotten since it was made."""
    state = UserState()
    state.load(model_file.decode(model)[1])
    if swap.reason == "import" and not state.preferences.stored:
        state.take_users(live)  # a model that was trained offline knows no users
        return state
    for key, place in ledger.forgotten.items():
        if place >= block_id(swap.through or 0, 0):
            state.replace_user(key, live)
    return state
