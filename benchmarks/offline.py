"""The speed of the interfaces that need no broker. A section yields a header, then rows."""

import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import streamlearn
from benchmarks.peers import Bogofilter, River, VowpalWabbit
from benchmarks.workloads import WORKLOADS, mail_of, write_mbox
from streamlearn import SpamFilter
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.figures import figures_of
from streamlearn.evaluation.offline import run_offline
from streamlearn.evaluation.sources import Example
from streamlearn.mailboxes.batches import BATCH_MAILS
from tests.support.corpora import CACHE
from tests.support.releases import RELEASES, checked_out
from tests.support.service import COMMAND

ROUNDS = 5
MAILBOX_MAILS, MAILBOX_BYTES = 50_000, 300 * 10**6

Cost = namedtuple("Cost", "wall cpu megabytes lines")

# A child inherits its parent's peak memory, so a small process starts and measures the command.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print([wall, used.ru_utime + used.ru_stime, megabytes, done.stdout.count(b"\\n")])
sys.exit(done.returncode not in (0, 1, 2))
"""
_COMPILE = """
import gc
gc.set_threshold(100_000)  # as the commands do
from streamlearn.filter import compile_kernels
compile_kernels()
"""


def cost_of(*command, stdin=b""):
    """What a whole command takes. Exit codes up to 2 are verdicts."""
    wrapped = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(wrapped, input=stdin, capture_output=True)
    if done.returncode or b"Traceback" in done.stderr:
        raise RuntimeError(f"{command} failed: {done.stderr.decode()}")
    return Cost(*json.loads(done.stdout))


def elapsed_and_cpu(command, stdin=b"", runs=9):
    """A short command's median times."""
    walls, cpus, *_ = zip(*(cost_of(*command, stdin=stdin) for _ in range(runs)), strict=True)
    return f"{statistics.median(walls):.3f}", f"{statistics.median(cpus):.3f}"


def as_evaluate_does(model, mails):
    examples = (Example(raw, label, "") for raw, label in mails)
    figures_of(run_offline(model, examples, Regime()))


def in_batches(model, mails):
    for start in range(0, len(mails), BATCH_MAILS):
        model.serve_and_learn(*zip(*mails[start : start + BATCH_MAILS], strict=True))


def one_at_a_time(model, mails):
    for raw, label in mails:
        model.predict_proba_one(raw)
        model.learn_one(raw, label)


def as_a_peer_does(peer, mails):
    for raw, label in mails:
        peer.learn(peer.serve(raw)[1], label)


def new_filter():
    """Its first touch of each page belongs to start-up, as it does for Vowpal Wabbit."""
    model = SpamFilter()
    model.ensemble.scorer.load(deepcopy(model.ensemble.scorer.dump()))
    return model


def rate(make, run, mails):
    """Mails per CPU second of a new filter, its start-up apart."""
    model = make()
    start = time.process_time()
    run(model, mails)
    return len(mails) / (time.process_time() - start)


def beside_wabbit(run, mails):
    """Turn by turn, so that a busy spell hits both. The best round leaves out compiling."""
    rounds = [
        (rate(new_filter, run, mails), rate(VowpalWabbit, as_a_peer_does, mails))
        for _ in range(ROUNDS)
    ]
    return map(max, zip(*rounds, strict=True))


def beside_the_peers(run):
    wabbit_columns = "Vowpal Wabbit", "Ratio", "Ratio with LF"
    yield "Mail", "Mean KB", "streamlearn", *wabbit_columns, "River", "Ratio"
    for name in WORKLOADS:
        mails = mail_of(name)
        own, wabbit = beside_wabbit(run, mails)
        own_with_lf, wabbit_with_lf = beside_wabbit(run, mail_of(name, "LF"))
        river = rate(River, as_a_peer_does, mails)
        size = statistics.mean(len(raw) for raw, _ in mails) / 1000
        ratios = f"{own / wabbit:.2f}", f"{own_with_lf / wabbit_with_lf:.2f}"
        peers = f"{wabbit:,.0f}", *ratios, f"{river:,.0f}", f"{own / river:.1f}"
        yield name, f"{size:,.1f}", f"{own:,.0f}", *peers


def evaluate():
    """`evaluate`, from raw bytes to score and update, in mails per CPU second"""
    return beside_the_peers(as_evaluate_does)


def batches():
    """`serve_and_learn`, which scores each mail once, in mails per CPU second"""
    return beside_the_peers(in_batches)


def single():
    """`predict_proba_one` and then `learn_one`, in mails per CPU second"""
    return beside_the_peers(one_at_a_time)


@contextmanager
def spamassassin_mailboxes(times=1):
    """Gives a folder that holds the mboxes `spam` and `ham`, and the options that name them."""
    mails = mail_of("spamassassin")
    with tempfile.TemporaryDirectory() as scratch:
        options = []
        for name in "spam", "ham":
            raws = [raw for raw, is_spam in mails if is_spam == (name == "spam")]
            options += [f"--{name}", write_mbox(Path(scratch, name), raws, times * len(raws))]
        yield Path(scratch), options


@contextmanager
def trained():
    """Gives a scratch folder, and commands that classify with either filter, trained alike."""
    with spamassassin_mailboxes() as (folder, options):
        cost_of(COMMAND, "train", *options, "--model", folder / "model")
        peer = Bogofilter()
        bogofilter = ["bogofilter", "-C", "-d", peer.folder]
        for name, flag in ("spam", "-s"), ("ham", "-n"):
            cost_of(*bogofilter, "-M", flag, "-I", folder / name)
        yield folder, [COMMAND, "classify", "--model", folder / "model"], [*bogofilter, "-T"]


def classify():
    """`classify` over an mbox, in CPU seconds of the whole command"""
    yield "Mail", "Mails", "MB", "streamlearn", "`bogofilter -b`", "Ratio"
    with trained() as (folder, ours, bogofilter):
        for name in WORKLOADS:
            raws = [raw for raw, _ in mail_of(name)]
            most = min(MAILBOX_MAILS, MAILBOX_BYTES * len(raws) // sum(map(len, raws)))
            for count in len(raws), most:
                mbox = write_mbox(folder / "mbox", raws, count)
                own = min((cost_of(*ours, mbox) for _ in range(2)), key=lambda cost: cost.cpu)
                peer = cost_of(*bogofilter, "-M", "-b", stdin=b"%s\n" % bytes(mbox))
                assert own.lines == peer.lines == count, (own, peer)
                size = f"{count:,}", f"{mbox.stat().st_size / 1e6:,.0f}"
                yield name, *size, f"{own.cpu:.2f}", f"{peer.cpu:.2f}", f"{peer.cpu / own.cpu:.1f}"


def start():
    """Short commands with a warm cache, in seconds"""
    yield "Command", "Elapsed", "CPU"
    compileall.compile_dir(Path(streamlearn.__file__).parent, quiet=1)  # as pip does
    mail = mail_of("spamassassin")[-1][0]
    with trained() as (_, ours, bogofilter):
        for name, command in {
            "`streamlearn --help`": [COMMAND, "--help"],
            "`streamlearn classify`, one mail": ours,
            "`streamlearn classify --explain`, one mail": [*ours, "--explain"],
            "`bogofilter`, one mail": bogofilter,
        }.items():
            yield name, *elapsed_and_cpu(command, mail)


def first_start():
    """Compiling every kernel into an empty cache, in seconds"""
    yield "Release", "Elapsed", "CPU"
    for name, folder in ("0.2.0", checked_out(RELEASES["0.2.0"])), ("Now", CACHE.parent):
        with tempfile.TemporaryDirectory() as cache:
            settings = f"NUMBA_CACHE_DIR={cache}", f"PYTHONPATH={folder}"
            cost = cost_of("env", *settings, sys.executable, "-P", "-c", _COMPILE)
        yield name, f"{cost.wall:.1f}", f"{cost.cpu:.1f}"


def scale():
    """Whole commands on SpamAssassin as two mboxes, once and ten times over"""
    yield "Command", "Mails", "CPU seconds", "Peak memory, MB"
    for learner in None, "logistic":
        as_evaluate_does(SpamFilter(learner=learner), mail_of("sms")[:100])  # compiles, if need be
    for times in 1, 10:
        with spamassassin_mailboxes(times) as (folder, options):
            for name, command in {
                "`train`": ["train", "--model", folder / "model"],
                "`evaluate`": ["evaluate"],
                "`evaluate --report`": ["evaluate", "--report", folder / "report.html"],
                "`evaluate --learner logistic`": ["evaluate", "--learner", "logistic"],
            }.items():
                cost = cost_of(COMMAND, *command, *options)
                yield name, f"{times * 6046:,}", f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}"


SECTIONS = [evaluate, batches, single, classify, start, first_start, scale]
