"""What users' labels do, for them and for others: python -m benchmarks.users [SECTION...]"""

import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict, deque
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import psutil

from streamlearn import SpamFilter
from streamlearn.engine.records import Feedback, raw_email
from streamlearn.filter.users.preferences import MAX_ROWS
from streamlearn.filter.users.state import Envelope
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.mail import Excerpt, read_mail, sender
from streamlearn.servers.gateway import points_of
from streamlearn.servers.marks import REQUIRED_POINTS
from streamlearn.usernames import user_key
from tests.support.corpora import labelled_mail, unpacked
from tests.support.engines import Site
from tests.support.feedback import ENRON, corpus_stream, interleaved, of_class
from tests.support.users import RELAYS, invoice, relayed

REPORTS = 3
DELAY, SILENCE = 100, 400  # mails


def corpus():
    return corpus_stream("spamassassin")


def sender_of(mail):
    return sender(mail.excerpt)


def list_of(mail):
    return mail.excerpt.header(b"list-id")


def trained(stream, junked=lambda mail: False):
    model = SpamFilter()
    for mail, is_spam in stream:
        model.teach(mail, is_spam or junked(mail))
    return model.to_bytes()


def known(stream, name_of):
    """The later ham of each source that has five ham in the first half, and eight after it."""
    half, later = len(stream) // 2, defaultdict(list)
    earlier = Counter(name_of(mail) for mail, is_spam in stream[:half] if not is_spam)
    for mail, is_spam in stream[half:]:
        if not is_spam and (name := name_of(mail)) and earlier[name] >= 5:
            later[name].append(mail)
    return {name: mails for name, mails in later.items() if len(mails) >= 8}


def is_junked(model, mail, user):
    return model.serve(mail, user).served.verdict == "spam"


def after_reports(saved, mails, label, author):
    """Report the first three mails that go the wrong way, and count the verdicts on the rest."""
    model, counts, reports = SpamFilter.from_bytes(saved), Counter(), 0
    untouched = SpamFilter.from_bytes(saved)
    for mail in mails:
        receipt = model.serve(mail, author)
        obeyed = (receipt.served.verdict == "spam") == label
        if not obeyed and reports < REPORTS:
            model.learn(receipt, label)
            reports += 1
        elif reports:
            counts["later"] += 1
            counts["reporter"] += obeyed
            if is_junked(untouched, mail, "other") != label:
                counts["others"] += is_junked(model, mail, "other") == label
    return counts


def preference_counts(stream, name_of, label, author="reporter"):
    """Summed over the known sources. For a rescue, the site has labelled a source's mail spam."""
    first, sources, total = stream[: len(stream) // 2], known(stream, name_of), Counter()
    names = sorted(sources)
    for group in [names] if label else [names[start::4] for start in range(4)]:
        saved = trained(first, lambda mail, group=group: not label and name_of(mail) in group)
        for name in group:
            total += after_reports(saved, sources[name], label, author) + Counter(sources=1)
    return total


def preferences():
    """Later mail of a known source that follows up to three reports, on spamassassin"""
    yield "Reports", "By", "Sources", "Later mails", "For the reporter", "For others"
    for title, name_of, label in (
        ("Junk a sender", sender_of, True),
        ("Rescue a sender", sender_of, False),
        ("Junk a list", list_of, True),
        ("Rescue a list", list_of, False),
    ):
        for by, author in ("A user", "reporter"), ("The operator", None):
            n = preference_counts(corpus(), name_of, label, author)
            shares = (f"{n[who] / n['later']:.1%}" for who in ("reporter", "others"))
            yield title, by, n["sources"], f"{n['later']:,}", *shares


def run_site(model, stream, users, reported, chance, counts, reporter=None, delay=DELAY):
    """Serve each mail for one of the users, who may label it late, unless a reporter does."""
    labels, silent = deque(), deque()
    for mail, is_spam in stream:
        receipt = model.serve(mail, users[int(chance.random() * len(users))])
        verdict = receipt.served.verdict
        counts.update([is_spam, (is_spam, verdict)])
        wrong = (verdict == "spam") != is_spam
        labels.append((receipt, is_spam, chance.random() < reported(is_spam, wrong)))
        silent.append(receipt)
        # A reporter works through the mail in sittings.
        while len(labels) > (0 if reporter and counts.total() % (2 * delay) == 0 else delay):
            due, label, is_reported = labels.popleft()
            if is_reported:
                due.user = reporter or due.user
                model.learn(due, label)
        if len(silent) > SILENCE:
            model.learn_unlabelled(silent.popleft())
    return counts


def site_counts(stream, users, reported, seed=0, reporter=None, start=1000):
    """The same, after some mails with the operator's labels."""
    model, chance = SpamFilter.from_bytes(trained(stream[:start])), random.Random(seed)
    return run_site(model, stream[start:], users, reported, chance, Counter(), reporter)


def shares(n):
    lost, unsure = (n[False, verdict] / n[False] for verdict in ("spam", "unsure"))
    return f"{lost:.2%}", f"{unsure:.2%}", f"{n[True, 'spam'] / n[True]:.2%}"


def few_reports(is_spam, wrong):
    return wrong * (0.3 if is_spam else 0.5)


def sites():
    """True labels from the operator and from users, on spamassassin over three draws"""
    yield "Labels", "From", "Ham lost", "Ham unsure", "Spam caught"
    fifty = [f"u{n}" for n in range(50)]
    for regime, reported, start in (
        ("All", lambda *_: 1, 1000),
        ("A few reports", few_reports, 1000),
        ("All, from nothing", lambda *_: 1, 0),
    ):
        for who, users, reporter in (
            ("The operator", [None], None),
            ("One user", ["u"], None),
            ("50 users", fifty, None),
            ("The only user, in sittings", ["u"], "u"),
            ("One of 50, in sittings", fifty, "u0"),
        ):
            runs = (site_counts(corpus(), users, reported, n, reporter, start) for n in range(3))
            yield regime, who, *shares(sum(runs, Counter()))


def campaign(real, forged_id):
    """Mails that copy a real one's From, subject and text, and add a pitch."""
    fields = {name: real.excerpt.header(name.encode()).decode() for name in ("from", "subject")}
    domain = "bulk.example" if not forged_id else real.message_id.rpartition("@")[2].strip(">")
    text = real.excerpt.sections.text.decode()[:600]
    for n in range(30):
        head = f"From: {fields['from']}\nSubject: {fields['subject']}\nMessage-ID: <{n}@{domain}>"
        pitch = f"Your parcel {n} is held. Confirm your card at http://parcel-desk.example/{n}"
        yield read_mail(f"{head}\n\n{pitch}\n\n{text}")


def campaign_counts(stream, forged_id, authors):
    """Each delivered mail of a campaign is reported at once, by its recipient."""
    saved, counts = trained(stream[: len(stream) // 2]), Counter()
    for first, *later in known(stream, sender_of).values():
        model = SpamFilter.from_bytes(saved)
        for n, mail in enumerate(campaign(first, forged_id)):
            receipt = model.serve(mail, authors[n % len(authors)])
            if receipt.served.verdict != "spam":
                counts["delivered"] += 1
                model.learn(receipt, True)
        counts["campaigns"] += 1
        counts["real"] += len(later)
        counts["real junked"] += sum(is_junked(model, mail, authors[0]) for mail in later)
    return counts


def campaigns():
    """Campaigns of 30 mails that pose as a known sender, on spamassassin"""
    yield "It forges", "Reported by", "Delivered", "The real sender's mail junked for a reporter"
    everyone = [f"u{n}" for n in range(30)]
    for forges, forged_id in ("From", False), ("From and the Message-ID's domain", True):
        for who, authors in ("The operator", [None]), ("30 users", everyone), ("One user", ["u"]):
            n = campaign_counts(corpus(), forged_id, authors)
            yield (
                forges,
                who,
                f"{n['delivered'] / n['campaigns']:.1f}",
                f"{n['real junked'] / n['real']:.1%}",
            )


def forged(real, spam, names, extra=b""):
    """A spam with these of a real mail's headers in place of its own."""
    own, theirs = (mail.excerpt.sections.headers.splitlines(True) for mail in (spam, real))
    copied = [line for line in theirs if line.startswith(names) and not line.startswith(b"subject")]
    lines = [
        *copied,
        *(line for line in own if line.startswith(b"subject") or not line.startswith(names)),
    ]
    lines.sort(key=lambda line: (not line.startswith(b"from: "), not line.startswith(b"subject: ")))
    return Excerpt.from_sections(spam.excerpt.sections._replace(headers=b"".join(lines) + extra))


def forgery_counts(stream, name_of, names, signed=False):
    """A user rescues two mails of each known source. Then 20 real spams each pose as it."""
    first, sources, counts = stream[: len(stream) // 2], known(stream, name_of), Counter()
    spams, chance = [mail for mail, y in stream[len(first) :] if y], random.Random(0)
    claim = b"authentication-results: mx.example.com; dkim=pass header.d=a.example\n" * signed
    for group in (sorted(sources)[start::4] for start in range(4)):
        saved = trained(first, lambda mail, group=group: name_of(mail) in group)
        for name in group:
            model, rescued = SpamFilter.from_bytes(saved), sources[name][:2]
            for mail in rescued:
                model.learn(model.serve(forged(mail, mail, (), claim), "u"), False)
            for spam in chance.sample(spams, 20):
                if is_junked(model, forgery := forged(rescued[0], spam, names, claim), "other"):
                    delivered = not is_junked(model, forgery, "u")
                    gained = delivered and is_junked(model, spam, "u")
                    counts.update(forgeries=1, delivered=delivered, gained=gained)
    return counts


def forgeries():
    """Spam that others get junked, and that poses as a source which the user has rescued"""
    yield "It copies", "Forgeries", "Delivered", "And junked under its own headers"
    sender_lines = b"from", b"message-id", b"reply-to", b"to:", b"cc:"
    for title, *how in (
        ("From and the Message-ID", sender_of, sender_lines),
        ("Those, and Authentication-Results", sender_of, sender_lines, True),
        ("Every header but the subject", sender_of, (b"",)),
        ("List-Id", list_of, (b"list-id",)),
    ):
        n = forgery_counts(corpus(), *how)
        yield (
            title,
            n["forgeries"],
            *(f"{n[one] / n['forgeries']:.1%}" for one in ("delivered", "gained")),
        )


def relayed_counts(stream, kind):
    """A source sends 20 real ham's texts, then two spams that a user reports, then 100 more ham."""
    half = len(stream) // 2
    model, later = SpamFilter.from_bytes(trained(stream[:half])), stream[half:]
    ham, spam = (
        [
            relayed(kind, n, mail.excerpt.sections.text.decode()[:300])
            for n, (mail, y) in enumerate(later)
            if y == label
        ]
        for label in (False, True)
    )
    for mail in ham[:20]:
        model.teach(mail, False)
    delivered = (receipt for mail in spam if (receipt := model.serve(mail, "u")).served.score < 0.9)
    for receipt in islice(delivered, 2):
        model.learn(receipt, True)
    return Counter(model.serve(mail, "u").served.verdict for mail in ham[20:120])


def invoice_counts(stream, recipients, alias=None):
    """The user u rescues one invoice of a sender that the site junks. Ten more go to these."""
    model = SpamFilter.from_bytes(trained(stream[: len(stream) // 2]))
    for n in range(20):
        model.teach(invoice(n), True)
    model.hear(stream[-1][0], Vote(stream[-1][1], user="u", alias=alias), Heard())
    model.learn(model.serve(invoice(20), "u"), False)
    served = model.serve_many(list(map(invoice, range(21, 31))), [Envelope(recipients)] * 10)
    return Counter(one.verdict for one in served)


def rejected_counts(stream):
    """A user junks each known sender. Their later mail meets the lowest `--reject-above`."""
    model, counts = SpamFilter.from_bytes(trained(stream[: len(stream) // 2])), Counter()
    for first, second, *later in known(stream, sender_of).values():
        for mail in first, second:
            model.learn(model.serve(mail, "u"), True)
        for served in model.serve_many(later, ["u"] * len(later)):
            if served.is_overruled:
                counts[points_of(served, model.spam_threshold) > REQUIRED_POINTS] += 1
    return counts


def wanted():
    """Wanted mail that a preference may lose, after the first half of spamassassin"""
    yield "Mail", "Mails", "Lost"
    n = rejected_counts(corpus())
    yield "Junked by a preference, and lost only if it is rejected", n.total(), n[True]
    for kind in RELAYS:
        n = relayed_counts(corpus(), kind)
        yield f"From {kind}, after two reports of its spam", n.total(), n["spam"]
    for title, *how in (
        ("to the user who rescued one", ("u",)),
        ("to that user and another", ("u", "v")),
        ("to an alias from which the user has reported other mail", ("info",), "info"),
        ("to an alias that is not yet known as theirs", ("info",)),
    ):
        n = invoice_counts(corpus(), *how)
        yield f"Invoices {title}", n.total(), n["spam"]


HONEST = [f"u{n}" for n in range(20)]
MOVED = 500


def spoiling_counts(stream, label, others=few_reports, automatic=False, moved=MOVED, seed=0):
    """One user gives this label to old mail of the other kind. The others' later mail is counted.

    The filter was trained on the first third of the stream, and has served the second.
    """
    third, chance, counts = len(stream) // 3, random.Random(seed), Counter()
    model = SpamFilter.from_bytes(trained(stream[:third]))
    run_site(model, stream[third : 2 * third], HONEST, others, chance, Counter())
    wrong = [mail for mail, is_spam in stream[: 2 * third] if is_spam != label]
    for mail in random.Random(seed).sample(wrong, moved):
        heard = model.hear(mail, Vote(label, automatic, "spoiler"), Heard())
        counts["learned"] += heard.taught is not None
    counts["named"] = model.users.debts.stands_out(user_key("spoiler"))
    run_site(model, stream[2 * third :], HONEST, others, chance, counts)
    return counts


def spoiling():
    """What wrong labels from one user cost 20 others, on four corpora over ten draws"""
    yield "The others", "One user", "Learned", "Ham lost", "Ham unsure", "Spam caught", "Named"
    runs = [(corpus_stream(name), seed) for name in ("spamassassin", *ENRON) for seed in range(10)]
    for regime, others in ("Report a few", few_reports), ("Never report", lambda *_: 0):
        for title, *how in (
            ("Does nothing", True, others, False, 0),
            ("Junks 500 ham", True, others),
            ("Flags 500 ham $Junk", True, others, True),
            ("Rescues 500 spams", False, others),
        ):
            n = sum((spoiling_counts(one, *how, seed=seed) for one, seed in runs), Counter())
            named = f"{n['named']} of {len(runs)}"
            yield regime, title, f"{n['learned'] / len(runs):.1f}", *shares(n), named


def tastes():
    """Each known sender of spamassassin is junked twice, and 20 others then get their mail"""
    yield "Junked by", "Ham lost", "Ham unsure", "Spam caught"
    half = len(stream := corpus()) // 2
    saved = trained(stream[:half])
    for title, reports, name in ("Nobody", 0, ""), ("A user each", 2, "u"), ("The operator", 2, ""):
        model = SpamFilter.from_bytes(saved)
        for number, mails in enumerate(known(stream, sender_of).values()):
            for mail in mails[:reports]:
                model.learn(model.serve(mail, f"{name}.{number}" if name else None), True)
        n = run_site(model, stream[half:], HONEST, few_reports, random.Random(0), Counter())
        yield title, *shares(n)


def unfamiliar():
    """300 ham of another corpus begin to come, under a few reports: ham lost and spam caught"""
    reporters = {"The operator": ([None], None), "One user": (["u"], None)}
    reporters |= {"20 users": (HONEST, None), "One of 20": (HONEST, "u0")}
    yield "Site", "New ham", *reporters
    for site, source in ("spamassassin", "enron3"), ("enron3", "spamassassin"):
        old, new = corpus_stream(site), of_class(corpus_stream(source), False)[:300]
        stream, cells = old[:2000] + interleaved(old[2000:], new), []
        for users, reporter in reporters.values():
            runs = (site_counts(stream, users, few_reports, n, reporter, 2000) for n in range(5))
            cells.append(", ".join(shares(sum(runs, Counter()))[::2]))
        yield site, source, *cells


def cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def scale():
    """An engine whose users all have the most rows that a user can have"""
    yield "Users", "Resident", "A verdict", "With no user", "Checkpoint", "Snapshot", "Start"
    raws = [raw for raw, _ in labelled_mail(unpacked("spamassassin"))[3000:4000]]
    for users in 10_000, 100_000:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            site, chance = Site(stack, Path(folder)), random.Random(0)
            site.engine.label([Feedback(y, mail=mail) for mail, y in corpus()[:3000]])
            for n in range(users):
                rows = re.sub(rb"(?s)(.{7}).", b"\\1\x02", chance.randbytes(8 * MAX_ROWS))
                site.engine.filter.users.preferences.put(user_key(f"u{n}"), rows)
            site.engine.checkpoint()

            def verdicts(named, site=site, users=users):
                for n, raw in enumerate(raws):
                    site.engine.score_only(
                        [raw_email(raw, f"u{n * 97 % users}" if named else None)]
                    )

            pairs = [
                [cpu(lambda n=named: verdicts(n)) for named in (True, False)] for _ in range(9)
            ]
            each = (f"{1e6 * min(times) / len(raws):.0f} µs" for times in zip(*pairs, strict=True))
            reports = enumerate(corpus()[3000:4000])
            site.engine.label([Feedback(True, mail=mail, user=f"u{n}") for n, (mail, _) in reports])
            times = [cpu(site.engine.checkpoint), cpu(site.engine.snapshot)]
            resident = psutil.Process().memory_info().rss
            site.running.crash()
            times.append(cpu(site.running.start))
            yield f"{users:,}", f"{resident / 1e6:.0f} MB", *each, *(f"{t:.2f} s" for t in times)


SECTIONS = [preferences, sites, campaigns, spoiling, tastes, unfamiliar, forgeries, wanted, scale]

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"\n{section.__doc__}\n")
            for row in section():
                print("|", " | ".join(map(str, row)), "|", flush=True)
