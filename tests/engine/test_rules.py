"""Allow and deny rules, and the authentication that an allow rule needs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamlearn import StreamlearnError
from streamlearn.admin.rules import add_rules, allow_notice, list_rules, remove_rules
from streamlearn.engine.headers import evidence_of, is_authenticated, may_claim
from streamlearn.engine.records import GTUBE, raw_email, read_email
from streamlearn.engine.rules import clean_pattern
from streamlearn.journal.entries import Rule

FROM = "From: Billing <billing@mail.example.com>\r\n"
OURS = "Authentication-Results: mx.example.org; "
PASS = f"{OURS}dmarc=pass (p=reject) header.from=mail.example.com\r\n"
SIGNED = f"{OURS}dkim=pass header.d=example.com\r\n"


def mail(headers):
    return f"{headers}Subject: Invoice\r\n\r\n{PASS}".encode()


@pytest.mark.parametrize(
    ("headers", "believed"),
    [
        (PASS + FROM, True),
        (f"{OURS}spf=none;\r\n\tDKIM=Pass (2048-bit; ok) header.d=Example.com\r\n{FROM}", True),
        (f"{OURS}dkim=pass header.i=@example.com header.s=a\r\n{FROM}", True),
        (f"Authentication-Results: other.example; dmarc=fail\r\n{PASS}{FROM}", True),
        (f"{OURS}dmarc=none header.from=mail.example.com\r\n{SIGNED}{FROM}", True),
        (PASS.replace("mx.example.org", "mx.example.org/4ABC") + FROM, True),
        (PASS.replace("mx.example.org", '"mx.example.org/4ABC" 1') + FROM, True),
        (SIGNED.replace("dkim", "dkim/1") + FROM, True),
        (SIGNED.upper() + FROM, True),
        (SIGNED.lower() + FROM, True),
        (f"{OURS}dmarc=pass (policy=none) header.from=example.com\r\n{FROM}", True),
        (f'{OURS}spf=pass (of "a=b@c.test"); dkim=pass header.d=example.com\r\n{FROM}', True),
        (FROM, False),  # the body has one
        (PASS.replace("mx.example.org", "mx.example.org.evil.example") + FROM, False),
        (f"{OURS}dmarc=fail header.from=mail.example.com\r\n{FROM}", False),
        (f"{OURS}dmarc=pass header.from=com\r\n{FROM}", False),
        (f"{OURS}dkim=pass header.d=example.com(.evil.example header.s=a)\r\n{FROM}", False),
        (f'{OURS}spf=none (of "a); dkim=pass header.d=example.com (@a.test")\r\n{FROM}', False),
        (f'{OURS}spf=none x="\\\\"; dkim=pass header.d=example.com \\\\""\r\n{FROM}', False),
        (f"{OURS}spf=pass smtp.mailfrom=mail.example.com\r\n{FROM}", False),
        (f"{OURS}dkim=pass header.d=ample.com\r\n{FROM}", False),
        (f"{OURS}dkim=pass header.d=evil.example header.i=@example.com\r\n{FROM}", False),
        (f"{OURS}dmarc=pass header.from=evil.example\r\n{FROM}", False),
        (
            f'{OURS}spf=pass smtp.mailfrom="; dkim=pass header.d=example.com "@a.test\r\n{FROM}',
            False,
        ),
        (f"{OURS}spf=pass (a (b); dkim=pass header.d=example.com )\r\n{FROM}", False),
        (f"{PASS}{FROM}From: other@mail.example.com\r\n", False),
        pytest.param(f"{PASS}From: <billing@mail.example.com> {'(' * 900}\n", False, id="nested"),
        pytest.param(PASS + FROM + "X: y\r\n" * 12_000 + "From: a@b.test\r\n", False, id="padded"),
        (f"{PASS}From: <other@mail.example.com> (<billing@mail.example.com>)\r\n", False),
    ],
)
def test_only_an_aligned_pass_in_a_header_of_our_server_is_believed(headers, believed):
    evidence = evidence_of(mail(headers))
    assert is_authenticated(evidence, "billing@mail.example.com", "mx.example.org") == believed


def believed(value, address="billing@mail.example.com"):
    evidence = evidence_of(mail(f"Authentication-Results: {value}\r\nFrom: {address}\r\n"))
    return is_authenticated(evidence, address, "mx.example.org")


DOMAINS = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=3)
RESULTS = st.tuples(
    st.sampled_from(["dkim={} header.d=", "dkim={} header.i=x@", "dmarc={} header.from="]),
    st.sampled_from(["pass", "fail", "passed"]),
    DOMAINS,
)


@given(DOMAINS, st.lists(RESULTS, min_size=1, max_size=3))
def test_a_pass_vouches_for_its_own_domain_and_those_under_it_and_no_other(domain, results):
    clauses = [form.format(word) + ".".join([*name, "test"]) for form, word, name in results]
    expected = any(word == "pass" and domain[-len(name) :] == name for _, word, name in results)
    address = "x@" + ".".join([*domain, "test"])
    assert believed("; ".join(["mx.example.org", *clauses]), address) == expected


@given(st.text('()"\\; ', max_size=4), st.text('()"\\; ', max_size=4))
@settings(max_examples=1000)
def test_a_senders_text_that_rspamd_quotes_never_vouches(before, after):
    text = f"{before}; dkim=pass header.d=example.com {after}@evil.example"
    quoted = '"' + text.replace('"', '\\"') + '"'
    assert not believed(f"mx.example.org; spf=none (domain of {quoted}) smtp.mailfrom={quoted}")


NOISE = st.lists(st.sampled_from(["", " ", "(a)", '"', ".", "/1", " 1", "\r\n ", "a"]), max_size=2)


@given(NOISE, NOISE, NOISE)
@settings(max_examples=500)
def test_the_first_pass_removes_every_header_that_would_be_believed(before, within, after):
    value = "".join([*before, "MX.example", *within, ".org", *after])
    value += "; dkim=pass header.d=example.com"
    assert may_claim(value.encode(), "mx.example.org") or not believed(value)


@pytest.mark.parametrize(
    ("declared", "cleaned", "applies"),
    [(False, None, False), (False, True, True), (True, None, True), (True, False, False)],
)
def test_a_pass_counts_after_our_first_pass_or_a_declared_cleaner(site, declared, cleaned, applies):
    one = site(authserv_id="mx.example.org", authserv_cleaned=declared, first_pass=True)
    one.engine.maintain()
    add_rules(one.journal, ["example.com"], Rule("allow"))
    one.engine.sync()
    [verdict] = one.engine.score([raw_email(mail(PASS + FROM))._replace(cleaned=cleaned)])
    assert (verdict.served.reason == "allow example.com") == applies
    assert ("not over spamd" in (allow_notice(one.journal) or "")) != declared


def test_the_most_specific_rule_that_applies_decides_and_is_named(site):
    one = site(authserv_id="mx.example.org", authserv_cleaned=True)
    engine, journal = one.engine, one.journal
    engine.maintain()

    def served(raw, read=raw_email):
        engine.sync()
        [verdict] = engine.score([read(raw)])
        return verdict.served.verdict, verdict.served.reason

    add_rules(journal, ["@Example.com"], Rule("deny"))
    add_rules(journal, ["billing@mail.example.com"], Rule("allow"))
    assert served(mail(PASS + FROM)) == ("ham", "allow billing@mail.example.com")
    assert served(json.dumps({"raw": mail(PASS + FROM).decode()}).encode(), read_email)[0] == "ham"
    assert served(mail(FROM)) == ("spam", "deny example.com")
    assert served(mail("From: a@notexample.com\n"))[0] == "unsure"
    assert served(mail(PASS + FROM) + GTUBE) == ("spam", "GTUBE")

    add_rules(journal, ["mail.example.com"], Rule("allow", unauthenticated=True))
    assert served(mail(FROM)) == ("ham", "allow mail.example.com")
    remove_rules(journal, ["example.com"], "deny")
    assert served(mail("From: a@example.com\n"))[0] == "unsure"
    assert list(list_rules(journal, "allow")) == ["billing@mail.example.com", "mail.example.com"]
    with pytest.raises(StreamlearnError, match="no rule to deny"):
        remove_rules(journal, ["mail.example.com"], "deny")


@pytest.mark.parametrize(
    ("given", "missing"),
    [({"first_pass": True}, "--authserv-id"), ({"authserv_id": "mx.example.org"}, "--first-pass")],
)
def test_an_allow_rule_that_could_never_apply_is_refused(site, given, missing):
    one = site(**given)
    one.engine.maintain()
    assert missing in allow_notice(one.journal)
    with pytest.raises(StreamlearnError, match=f"{missing}.*--unauthenticated"):
        add_rules(one.journal, ["example.com"], Rule("allow"))


@pytest.mark.parametrize(
    "text", ["", "@", "a@", "a b@example.com", "a@b@c", "example.com\r\nX: y", "*"]
)
def test_what_is_no_address_or_domain_is_refused(text):
    with pytest.raises(StreamlearnError, match="neither"):
        clean_pattern(text)
