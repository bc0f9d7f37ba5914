"""Finding, in a sample of the mail, what an unknown gateway has added."""

import random

import pytest

from streamlearn.mail import read_mail
from streamlearn.mailboxes import labelled
from streamlearn.mailboxes.boilerplate import added_texts
from streamlearn.mailboxes.giveaways import giveaway_headers
from tests.support.gateways import UNKNOWN_BANNER
from tests.support.stored import unrelated_text

GIVEAWAYS = {
    "words": lambda spam, luck: f"{'junk' if spam else 'clean'} id={luck.random()}",
    "several words": lambda spam, luck: luck.choice("ab" if spam else "cd") + " checked",
    "a score": lambda spam, luck: f"v2 limit=5 score={luck.uniform(0, 5) + 5 * spam:.3f}",
    "a signed score": lambda spam, luck: f"{luck.uniform(1, 9) * (1 if spam else -1):.3f}",
    "stars": lambda spam, luck: "+" * (luck.randint(1, 5) + 5 * spam),
    "a folded value": lambda spam, luck: f"checked;\n\t{'bad' if spam else 'good'}",
    "only on spam": lambda spam, luck: str(luck.random()) if spam else None,
    "only on ham": lambda spam, luck: None if spam else "passed",
    "right but for a few": lambda spam, luck: "yes" if spam != (luck.random() < 0.04) else "no",
}
HARMLESS = {
    "the same on all": lambda spam, luck: "checked",
    "a queue id": lambda spam, luck: luck.randbytes(6).hex(),
    "a weak sign": lambda spam, luck: "high" if luck.random() < 0.3 + 0.4 * spam else "low",
    "on a third of the spam": lambda spam, luck: "x" if spam and luck.random() < 0.3 else None,
}


def found(value, name="X-Gate", seed=0, mails=60):
    luck = random.Random(seed)
    values = ([value(is_spam, luck) for _ in range(mails)] for is_spam in (True, False))
    blocks = ([f"To: a\n{name}: {v}\n\n".encode() if v else b"" for v in vs] for vs in values)
    return giveaway_headers(*blocks)


@pytest.mark.parametrize("kind", GIVEAWAYS | HARMLESS)
def test_a_header_is_found_if_it_alone_gives_the_label(kind):
    for seed in range(10):
        assert found((GIVEAWAYS | HARMLESS)[kind], seed=seed) == ["x-gate"] * (kind in GIVEAWAYS)


@pytest.mark.parametrize("name", ["X-Mailer", "X-Spam-Flag", "List-Id"])
def test_the_sender_s_headers_and_those_ignored_already_are_not_named(name):
    assert found(GIVEAWAYS["words"], name) == []


def test_a_few_mails_prove_nothing():
    assert found(GIVEAWAYS["words"], mails=5) == []


def excerpts(shape, share=1.0, mails=40):
    shapes = (shape if n < share * mails else "Subject: Hi\n\n{0}" for n in range(mails))
    return [read_mail(s.format(unrelated_text(n), n)).excerpt for n, s in enumerate(shapes)]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (f"Subject: [ULKOINEN] Hi\n\n{UNKNOWN_BANNER}\n{{0}}", [UNKNOWN_BANNER, "[ULKOINEN]"]),
        (f"Subject: Hi\n\n{{0}}\n--\n{UNKNOWN_BANNER}", [f"-- {UNKNOWN_BANNER}"]),
        ("Subject: ++ROSKA++ (ULKOA) Hi\n\n{0}", ["++ROSKA++", "(ULKOA)"]),
        (
            "Subject: Hi\n\nOur scanner gave this one a score of {1} so be wary of what it asks you"
            " to do\n{0}",
            ["Our scanner gave this one a score of", "so be wary of what it asks you to do"],
        ),
        ("Subject: Re: Hi\n\n{0}", []),
        ("Subject: [WIN] Hi\n\nYou have won prize number {1}. Claim it now at our web site.", []),
    ],
)
def test_text_on_unrelated_spam_is_a_gateway_s_and_a_campaign_s_is_not(shape, expected):
    assert added_texts(excerpts(shape), []) == expected


def test_text_on_just_over_half_the_spam_must_be_on_ham_too():
    shape = f"Subject: Hi\n\n{UNKNOWN_BANNER} {{0}}"
    assert added_texts(excerpts(shape, 0.7), excerpts(shape, 0)) == []
    assert added_texts(excerpts(shape, 0.7), excerpts(shape, 0.1)) == [UNKNOWN_BANNER]


def test_a_list_s_footer_is_no_gateway_s_but_a_banner_on_its_mail_is():
    footer = "Allotment holders list. To leave it, write to the secretary."
    shape = f"Subject: [plots] Hi\n\n{{0}}\n{footer}"
    assert added_texts(excerpts(shape), []) == [footer, "[plots]"]
    post = f"List-Id: <plots.example.org>\n{shape}"
    assert added_texts(excerpts(post), excerpts(post, 0.5)) == []
    banner = f"\n\n{UNKNOWN_BANNER}\n"
    direct = excerpts(f"Subject: Hi{banner}{{0}}", 0.5)
    assert added_texts(excerpts(post.replace("\n\n", banner)), direct) == [UNKNOWN_BANNER]


@pytest.mark.parametrize("name", ["spamassassin", "enron2", "modern-spam"])
def test_nothing_is_found_in_real_mail(corpus, caplog, name):
    examples = labelled(corpus(name))
    assert (examples.found_headers, examples.found_texts, caplog.messages) == ([], [], [])
