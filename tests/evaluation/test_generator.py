import email
import email.policy
import re
from itertools import islice

import pytest

from streamlearn.evaluation.generator import generated_mail


def first(n, **settings):
    return list(islice(generated_mail(**settings), n))


def test_a_seed_fixes_the_stream():
    assert first(50, seed=1) == first(50, seed=1)
    assert [e.label for e in first(50, seed=1)] != [e.label for e in first(50, seed=2)]


def test_mail_is_well_formed_and_names_only_reserved_domains():
    for example in first(200, campaign_at=100):
        message = email.message_from_bytes(example.mail, policy=email.policy.strict)
        assert message["Message-ID"] == f"<{example.name}>"
        assert message["Date"].datetime.year == 2026
        assert message["Subject"] and message.get_content().strip()
        hosts = re.findall(r"(?:@|//)([\w.]+)", example.mail.decode())
        assert len(hosts) >= 3
        assert all(host.endswith((".example", "example.com", "example.org")) for host in hosts)


def test_ids_differ_within_and_between_seeds():
    assert len({e.name for seed in (1, 11) for e in first(500, seed=seed)}) == 1000


def test_the_spam_share_is_as_asked():
    assert sum(e.label for e in first(3000, spam_share=0.2)) == pytest.approx(600, rel=0.1)


def test_the_campaign_begins_where_asked_and_is_spam():
    stream = first(600, campaign_at=300)
    assert stream[:300] == first(300)
    campaign = [n for n, e in enumerate(stream) if b"helpdesk.example" in e.mail]
    assert 300 <= min(campaign) < 330
    assert all(stream[n].label for n in campaign)
