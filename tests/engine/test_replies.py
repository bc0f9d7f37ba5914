"""Replies to users' mail are not junked, and users' answers teach ham."""

import random
from contextlib import ExitStack
from itertools import count

import pytest

from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine import answers, replies
from streamlearn.engine.answers import ANSWERS_A_DAY, SURPRISES_A_WEEK
from streamlearn.engine.live_model import Models
from streamlearn.engine.records import Feedback, mail_feedback
from streamlearn.engine.replies import MAX_REPLIES
from streamlearn.filter.scoreboard import Tally
from streamlearn.filter.verdict import REPLY
from streamlearn.journal.entries import Forget, Rule, RuleChange
from streamlearn.journal.settings import DAY
from tests.support.conversations import ALICE, BOB, PAT, letter, receive, send
from tests.support.engines import Running, Site
from tests.support.scorers import CountingScorer

START = 1_800_000_000.0
OFFER = "best price payment bank transfer shipping winner claim prize today"
CHAT = "lunch noon meeting minutes agenda room draft notes thanks Friday"
SERVER = "mx.example.com"
numbers = count()


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


def trained(stack, path, **settings):
    settings = {"caution": False, "authserv_id": SERVER, "silence": 0} | settings
    site = Site(stack, path, CountingScorer, START, **settings)
    lessons = [(y, f"Subject: {n}\n\n{(CHAT, OFFER)[y]}") for n in range(5) for y in (False, True)]
    site.engine.label([mail_feedback(y, raw.encode()) for y, raw in lessons])
    return site


@pytest.fixture
def site(stack, tmp_path):
    site = trained(stack, tmp_path / "site")
    send(site, ALICE, PAT, "ask@x")
    site.engine.sync()
    return site


def reply(site, *to, sender=PAT, about="ask@x", head="", text=OFFER, cleaned=None):
    raw = letter(sender, ALICE, f"{next(numbers)}@y", text, about, head)
    served = receive(site, raw, *(to or [ALICE]), cleaned=cleaned).served
    return served.verdict, served.reason


JUNKED = "spam", None


def test_a_reply_with_a_high_score_is_unsure_and_one_with_a_low_score_is_ham(site):
    assert reply(site, about=None) == JUNKED
    assert reply(site) == REPLY
    assert reply(site, text=CHAT) == ("ham", None)
    assert reply(site, about=None, head="References: <a@b>\n <ask@x>\n <c@d>\n") == REPLY
    assert reply(site, BOB, ALICE) == REPLY
    assert reply(site, sender="Pat+sales@Supplier.example") == REPLY


@pytest.mark.parametrize(
    ("to", "change"),
    [
        ([ALICE], {"about": "other@x"}),
        ([BOB], {}),
        ([ALICE, *(f"{n}@example.com" for n in range(10))], {}),
        ([ALICE], {"sender": "stranger@supplier.example"}),
        ([ALICE], {"head": "List-Id: <mugs.supplier.example>\n"}),
    ],
)
def test_a_mail_that_lacks_one_condition_is_junked(site, to, change):
    assert reply(site, *to, **change) == JUNKED


def test_an_id_that_a_list_has_published_protects_nothing(site):
    receive(site, letter(ALICE, PAT, "ask@x", head="List-Post: <mailto:pat@x>\n"), ALICE)
    site.engine.sync()
    assert reply(site) == JUNKED


@pytest.mark.parametrize(
    ("results", "cleaned", "ruling"),
    [
        (f"{SERVER}; dmarc=fail header.from=supplier.example", True, JUNKED),
        (f"{SERVER}; spf=fail (\\) smtp.mailfrom=supplier.example", True, JUNKED),
        (f"{SERVER}; dkim=fail\nFrom: " + "x" * 9000, True, JUNKED),
        (f"{SERVER}; spf=fail; dmarc=pass header.from=supplier.example", True, REPLY),
        (f"{SERVER}; dmarc=none", True, REPLY),
        (f"{SERVER}; dmarc=fail", False, REPLY),
        ("mx.example.net; dmarc=fail", True, REPLY),
    ],
    ids=range(7),
)
def test_only_a_trusted_failure_of_authentication_counts(site, results, cleaned, ruling):
    raw = letter(PAT, ALICE, "1@y", OFFER, "ask@x")
    raw = raw.replace(b"Subject:", f"Authentication-Results: {results}\nSubject:".encode())
    served = receive(site, raw, ALICE, cleaned=cleaned).served
    assert (served.verdict, served.reason) == ruling


def test_an_id_serves_a_few_times_even_in_a_burst_and_on_another_server(site, stack, tmp_path):
    assert [reply(site) for _ in range(20)].count(REPLY) == MAX_REPLIES
    site.engine.sync()
    site.running = Running(site.journal, tmp_path / "other", CountingScorer)
    assert reply(site) == JUNKED
    assert site.report().replies == MAX_REPLIES


@pytest.mark.parametrize(("days", "ruling"), [(29, REPLY), (31, JUNKED)])
def test_an_id_is_good_for_30_days(site, days, ruling):
    site.now += days * DAY
    site.append([])
    assert reply(site) == ruling


def test_old_ids_are_deleted(site, monkeypatch):
    monkeypatch.setattr(replies, "REMEMBERED_MS", 30_000)
    site.now += 31
    site.append([])
    assert site.running.folder.db.execute("SELECT * FROM sent").fetchall() == []


def test_a_deny_rule_wins_over_a_reply_and_a_reply_over_a_preference(site):
    for number in range(3):
        verdict = receive(site, letter(PAT, ALICE, f"news{number}@y", f"{CHAT} {number}"), ALICE)
        site.engine.label([Feedback(True, delivery=verdict.delivery, user=ALICE)])
    assert reply(site, about=None, text=CHAT)[0] == "spam"
    assert reply(site, text=CHAT) == REPLY
    site.append([RuleChange(PAT, Rule("deny"))])
    assert reply(site) == ("spam", f"deny {PAT}")


@pytest.mark.parametrize("text", [OFFER, CHAT])
def test_no_comparator_differs_on_a_reply(site, text):
    verdict = receive(site, letter(PAT, ALICE, "1@y", text, "ask@x"), ALICE)
    site.engine.label([Feedback(True, delivery=verdict.delivery)])
    tally, report = site.engine.ledger.standings.tally, site.report()
    assert report.mistakes["spam_missed"] == 1
    assert (tally.scores, tally.held, report.regret) == (Tally().scores, {}, 0)


def test_one_account_pushes_out_only_its_own_ids(site, monkeypatch):
    monkeypatch.setattr(replies, "MAX_IDS_OF_ACCOUNT", 5)
    monkeypatch.setattr(replies, "MAX_IDS", 10)
    for number in range(50):
        send(site, f"forged{number}@example.com", PAT, f"{number}@x", account=BOB)
    site.engine.sync()
    assert reply(site) == REPLY
    for number in range(50):
        send(site, f"user{number}@example.com", PAT, f"{number}@x")
    site.engine.sync()
    assert site.running.folder.db.execute("SELECT count(*) FROM sent").fetchone() == (10,)


def test_nothing_readable_of_outgoing_mail_is_stored(site):
    send(site, "zelda@example.com", "quentin@far.example", "xylophone@x", text="marmalade")
    site.engine.snapshot()
    stored = b"".join(file.read_bytes() for file in site.running.path.glob("*.sqlite*"))
    assert site.report().outgoing_emails == 2
    assert not any(word in stored for word in (b"zelda", b"quentin", b"xylophone", b"marmalade"))


def test_a_snapshot_restores_the_ids_and_forget_erases_them(site, tmp_path):
    site.engine.snapshot()
    site.running.crash()
    site.running = Running(site.journal, tmp_path / "restored", CountingScorer)
    assert reply(site) == REPLY
    site.append([Forget(ALICE)])
    roll_back(site)
    assert reply(site) == JUNKED
    assert site.running.folder.db.execute("SELECT * FROM sent").fetchall() == []


# Answers


def deliver(site, *to, text=CHAT, head=""):
    """Gives the Message-ID and the verdict of a new mail from Pat."""
    name, to = f"{next(numbers)}@y", to or [ALICE]
    return name, receive(site, letter(PAT, ", ".join(to), name, f"{text} {name}", None, head), *to)


def answer(site, name, user=ALICE, to=PAT, **how):
    """Says whether the answer taught."""
    before = site.engine.filter.learned
    send(site, user, to, f"{next(numbers)}@x", name, **how)
    site.engine.sync()
    return site.engine.filter.learned > before


def test_an_answer_teaches_ham_once_and_is_no_label(site):
    before, (name, _) = site.report(), deliver(site)
    assert answer(site, name)
    assert not answer(site, name)
    report = site.report()
    assert site.engine.filter.ensemble.scorer.experience.ham == 6
    assert (report.labels, report.labelled) == (before.labels, before.labelled)
    assert report.answer_lessons == 1
    assert not site.engine.filter.users.preferences.stored


def test_an_answer_may_go_to_reply_to_or_come_from_one_of_several_recipients(site):
    assert answer(site, deliver(site, head="Reply-To: desk@x.example\n")[0], to="desk@x.example")
    name, _ = deliver(site, ALICE, BOB)
    assert not answer(site, name, "carol@example.com")
    assert answer(site, name, BOB)


@pytest.mark.parametrize(
    "how",
    [
        {"head": "Auto-Submitted: auto-replied\n"},
        {"head": "Precedence: bulk\n"},
        {"head": "X-Autoreply: yes\n"},
        {"head": "Content-Type: multipart/report; report-type=disposition-notification\n"},
        {"head": "Subject: Fwd: Note\n"},
        {"head": "X-Forwarded-Message-Id: <1@y>\n"},
        {"to": "abuse@example.com"},
        {"user": ""},
        {"user": BOB},
    ],
)
def test_what_is_no_answer(site, how):
    name, _ = deliver(site)
    assert not answer(site, name, **how)
    assert answer(site, name, head="Auto-Submitted: no\n")


def test_an_answer_to_junked_or_reported_mail_teaches_nothing(site):
    name, verdict = deliver(site, text=OFFER)
    assert verdict.served.verdict == "spam"
    assert not answer(site, name)
    name, verdict = deliver(site)
    site.engine.label([Feedback(True, delivery=verdict.delivery, user=ALICE)])
    assert not answer(site, name)


@pytest.mark.parametrize("who", [{"user": BOB}, {"automatic": True}, {}])
def test_any_report_takes_the_place_of_an_answer(site, who):
    name, verdict = deliver(site)
    answer(site, name)
    assert site.engine.label([Feedback(True, delivery=verdict.delivery, **who)]) == ["joined"]
    assert site.engine.filter.ensemble.scorer.experience.ham == 5
    assert site.report().mistakes == {"ham_lost": 0, "spam_missed": 1}


def test_an_account_has_a_daily_ration_under_whatever_address_it_sends(site):
    users = [f"user{number}@example.com" for number in range(30)]
    taught = [answer(site, deliver(site, user)[0], user, account=BOB) for user in users]
    assert sum(taught) == ANSWERS_A_DAY
    assert answer(site, deliver(site)[0])
    for _ in range(1500):
        site.now += 60
        site.append([])
    assert answer(site, deliver(site, BOB)[0], BOB)


def test_answers_to_good_mail_earn_a_small_ration_for_other_mail(stack, tmp_path, monkeypatch):
    site = trained(stack, tmp_path, spam_threshold=1)
    lessons = [f"Subject: {n}\n\n{CHAT}".encode() for n in range(5, 100)]
    site.engine.label([mail_feedback(False, raw) for raw in lessons])
    assert not answer(site, deliver(site, BOB, text=OFFER)[0], BOB)
    monkeypatch.setattr(answers, "ANSWERS_A_DAY", 1000)
    texts = [CHAT, CHAT, OFFER] * (SURPRISES_A_WEEK + 2)
    taught = [answer(site, deliver(site, text=text)[0]) for text in texts]
    assert taught[2::3] == [True] * SURPRISES_A_WEEK + [False] * 2
    assert all(taught[::3])


def test_an_account_that_floods_teaches_nothing(site):
    for number in range(5):
        send(site, BOB, ", ".join(f"{n}@far.example" for n in range(50)), f"flood{number}@x")
    assert not answer(site, deliver(site, BOB)[0], BOB)
    assert answer(site, deliver(site)[0])


@pytest.mark.parametrize(("accounts", "ends"), [([BOB], False), ([ALICE, BOB], True)])
def test_answers_end_probation_but_not_those_of_one_account(
    stack, tmp_path, monkeypatch, accounts, ends
):
    monkeypatch.setattr(answers, "ANSWERS_A_DAY", 1000)
    site = Site(stack, tmp_path, now=START)
    site.engine.label([mail_feedback(y, f"\n{(CHAT, OFFER)[y]}".encode()) for y in (False, True)])
    needed = site.engine.filter.probation
    for number in range(2 * needed):
        answer(site, deliver(site)[0], account=accounts[number % len(accounts)])
    assert site.report().answer_lessons > needed > 0
    assert site.engine.filter.probation == (0 if ends else needed)


def test_answered_spam_neither_prolongs_probation_nor_shortens_it(stack, tmp_path):
    site = Site(stack, tmp_path, now=START)
    lessons = [(y, f"Subject: {n}\n\n{(CHAT, OFFER)[y]}") for n in range(9) for y in (False, True)]
    site.engine.label([mail_feedback(y, raw.encode()) for y, raw in lessons])
    answer(site, deliver(site)[0])
    before, (name, verdict) = (
        site.engine.filter.ensemble.limit.dump(),
        deliver(site, BOB, text=OFFER),
    )
    assert verdict.served.score > 0.5
    assert answer(site, name, BOB)
    assert site.engine.filter.ensemble.limit.dump() == before


def test_silence_passes_over_answered_mail(stack, tmp_path):
    site = trained(stack, tmp_path, silence=30)
    deliver(site)
    answer(site, deliver(site)[0])
    for _ in range(4):
        site.now += 20
        site.append([])
    assert site.report().silent_lessons == 1


def roll_back(site, **skipped):
    request = RollbackRequest(START + 0.5, True, **skipped)
    with rebuilt(site.journal, request, Models(CountingScorer)) as rebuild:
        rebuild.publish()
    site.engine.sync()


def play(site, seed, answering, steps, mails):
    """Random mail, answers and reports. No verdict is spam, so two sites serve alike."""
    luck = random.Random(seed)
    for step in steps:
        site.now += 5
        user, name = luck.choice([ALICE, BOB]), f"{step}@y"
        mails.append((name, user))
        receive(site, letter(PAT, user, name, f"{CHAT} {step}"), user)
        name, user = luck.choice(mails[-10:])
        send(site, user, PAT, f"{step}@x", name if user in answering else None)
        site.engine.sync()
        if luck.random() < 0.3:
            name, user = luck.choice(mails[-10:])
            site.engine.label([Feedback(luck.choice([True, False, None]), name, user=user)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kept", [[], [ALICE]])
def test_a_rollback_gives_the_model_that_never_met_the_answers(stack, tmp_path, seed, kept):
    sites = [trained(stack, tmp_path / name, silence=60, spam_threshold=1) for name in "ab"]
    (site, twin), mails, both = sites, ([], []), [ALICE, BOB]
    play(site, seed, both, range(14), mails[0])
    play(twin, seed, kept, range(14), mails[1])
    assert site.report().model_digest != twin.report().model_digest
    request = RollbackRequest(START + 0.5, True, "answer", (), (BOB,) if kept else ())
    with rebuilt(site.journal, request, Models(CountingScorer)) as rebuild:
        swap = list(rebuild._fold.as_swap("rollback"))
    for one, its_mails in zip(sites, mails, strict=True):  # while the model is on its way
        play(one, seed + 10, both, range(14, 30), its_mails)
    site.append(swap)
    twin.append([])
    site.engine.snapshot()
    for one, its_mails in zip(sites, mails, strict=True):
        play(one, seed + 20, both, range(30, 60), its_mails)
    assert site.report().model_digest == twin.report().model_digest

    restored = Running(site.journal, tmp_path / "restored", CountingScorer)
    stack.callback(restored.crash)
    assert restored.engine.report().model_digest == site.report().model_digest
    assert restored.engine.ledger == site.engine.ledger
