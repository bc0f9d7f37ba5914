"""The store's segmented index, against a plain list."""

import random

import pytest

from streamlearn.engine.store import mail_index
from streamlearn.engine.store.database import open_database
from streamlearn.engine.store.mails import MailStore
from streamlearn.journal.entries import BY_ID, Block, BlockMail, MailMatch


@pytest.mark.parametrize("seed", range(6))
def test_mail_is_found_as_in_a_list_and_the_index_shrinks_with_the_store(seed, monkeypatch):
    monkeypatch.setattr(mail_index, "LEAST_SEGMENT", 10)
    monkeypatch.setattr(mail_index, "SWEPT_AT_ONCE", 7)
    monkeypatch.setattr(mail_index, "FEW_COPIES", 2)
    chance, db, kept = random.Random(seed), open_database(), []
    store = MailStore(db)
    for now in range(300):
        keys = [chance.randrange(20) for _ in range(chance.randint(1, 4))]
        mails = [BlockMail(key, key + (chance.random() < 0.1), now, None, None) for key in keys]
        store.add(now, now, Block(1, 1, mails, b""))
        kept = [row for row in kept if row[0] >= now - 30]
        kept += [(now, mail.key, mail.fingerprint) for mail in mails]
        store.remove(store.overdue(now - 30, cap=10**9, about=100))
        if chance.random() < 0.1:
            store.remove_between(now - 5, now - 4)
            kept = [row for row in kept if row[0] != now - 5]
        if chance.random() < 0.1:
            store.save()
            store = MailStore(db)

        key = chance.randrange(20)
        named, copies = [row for row in kept if row[1] == key], [r for r in kept if r[2] == key]
        found = store.named_by(key, BY_ID)
        assert len(found) == len({row[2] for row in named})
        assert len(found) != 1 or found[0].block_id == named[0][0]
        for mail, rows in (
            (store.copy_named_by(MailMatch(key, key, None)), [r for r in copies if r[1] == key]),
            (store.any_copy(key, except_key=key), [r for r in copies if r[1] != key]),
        ):
            assert (mail and mail.block_id) == (rows[0][0] if rows else None)
        assert store.count == len(kept)
        assert db.execute("SELECT count(*) FROM mail_keys").fetchone()[0] <= len(kept) + 40
