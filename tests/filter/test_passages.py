"""A pitch counts although innocent text surrounds it, or although it is attached."""

import math
import random
import subprocess
import sys
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import SpamFilter
from streamlearn.mail import Excerpt, read_mail
from streamlearn.mail.hashing import TEXT_HEAD, TEXT_TAIL, hash_features
from streamlearn.models.rule.state import Constants
from tests.support.corpora import labelled_mail
from tests.support.evasions import ATTACHED, HIDDEN, attachment, caught, multipart, part

HAM_WORDS, SPAM_WORDS, NEW_WORDS = ([f"{kind}{n}" for n in range(300)] for kind in "hsn")


def text(words, count, seed):
    return " ".join(random.Random(seed).choices(words, k=count))


def padded(words, seed):
    before, after = text(HAM_WORDS, 600, -seed), text(HAM_WORDS, 600, seed)
    return f"{before}\n{text(words, 250, 0)}\n{after}"


@pytest.fixture
def model():
    model = SpamFilter(caution=False)  # its spam is so plain that any padded one is atypical
    for seed in range(500):
        model.learn_one(f"From: ann@example.org\n\n{text(HAM_WORDS, 20, seed)}", False)
        model.learn_one(text(SPAM_WORDS, 20, seed), True)
    return model


def verdict(model, mail):
    return model.serve(mail).served.verdict


def test_a_pitch_deep_in_innocent_text_decides_and_is_explained(model):
    assert verdict(model, padded(HAM_WORDS, 1)) == "ham"
    assert verdict(model, padded(SPAM_WORDS, 1)) == "spam"
    clues = model.explain(padded(SPAM_WORDS, 1), 30)
    assert sum(clue.weight > 0 and clue.text in SPAM_WORDS for clue in clues) > 15


def test_a_passage_counts_for_less_as_a_footer(model):
    first, second, offer = text(HAM_WORDS, 200, 1), text(HAM_WORDS, 200, 2), text(SPAM_WORDS, 50, 1)
    buried, footer = f"{first}\n{offer}\n{second}", f"{first}\n{second}\n{offer}"
    assert verdict(model, buried) == "spam"
    assert model.serve(footer).served.score < model.serve(buried).served.score - 0.005


def test_a_correction_frees_a_ham_that_a_passage_blocked(model):
    receipt = model.serve(padded(SPAM_WORDS, 1))
    model.learn(receipt, True)
    model.learn(receipt, False)
    assert model.serve(receipt.mail).served.score < 0.5


def test_a_spam_label_teaches_a_pitch_that_lies_deep_in_the_text(model):
    pitch = text(NEW_WORDS, 250, 0)
    assert model.serve(pitch).served.score < 0.9
    model.learn_one(padded(NEW_WORDS, 1), True)
    assert model.serve(pitch).served.score > 0.98


def test_a_ham_label_teaches_the_passage_that_blocked_it(model):
    before = model.serve(padded(SPAM_WORDS, 1)).served.score
    model.learn_one(padded(SPAM_WORDS, 2), False)
    assert 1 - model.serve(padded(SPAM_WORDS, 1)).served.score > 2 * (1 - before)


def test_a_label_teaches_the_same_whether_or_not_its_mail_was_just_scored(model):
    model.ensemble.scorer.experience.ham = (
        int(Constants().grown) - 1
    )  # so that this label makes passages count
    unscored, mail = deepcopy(model), read_mail(padded(SPAM_WORDS, 1)).excerpt
    model.learn_one(mail, False)
    unscored.teach(mail, False)
    assert model.digest() == unscored.digest()


@pytest.mark.parametrize(
    "quotation",
    ["> {}", "Am Montag schrieb Ann:\n> {}", "On Monday, Ann wrote:\n{}", "-----Original-----\n{}"],
)
def test_what_the_sender_wrote_above_a_quotation_is_a_passage(model, quotation):
    quoted = quotation.format(text(HAM_WORDS, 120, 1))
    pitch, answer = text(SPAM_WORDS, 12, 1), text(HAM_WORDS, 12, 2)
    assert verdict(model, {"body": f"{pitch}\n{text(HAM_WORDS, 120, 1)}"}) == "ham"
    assert verdict(model, {"body": f"{pitch}\n{quoted}"}) == "spam"
    assert verdict(model, {"body": f"{answer}\n{quoted}"}) == "ham"
    assert verdict(model, {"body": f"{quoted}\n{pitch}"}) == "ham"  # a provider's footer


def test_the_shares_of_a_score_add_up_to_it(model):
    for mail in padded(SPAM_WORDS, 1), padded(HAM_WORDS, 1), text(SPAM_WORDS, 3, 1), "":
        log_odds, shares = sum(model.shares(mail).values()), model.shares(mail)
        assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(model.serve(mail).served.score)
        assert (shares["the rest"] < -1) == (mail == padded(SPAM_WORDS, 1))  # its handicap


def test_an_attachment_decides_unless_the_headers_are_trusted(model):
    pitch = attachment(text(SPAM_WORDS, 3, 1).encode(), "text/plain", "a.txt")
    parts = [part(text(HAM_WORDS, 60, 1)), pitch]
    assert verdict(model, multipart(b"", parts)) == "spam"
    assert verdict(model, multipart(b"From: ann@example.org\n", parts)) == "ham"


@given(st.text("ab é", min_size=2, max_size=40))
def test_the_middle_of_a_long_text_leaves_the_whole_mail_s_features_alone(middle):
    head, tail = (text(HAM_WORDS, 900, 1).encode()[:size] for size in (TEXT_HEAD, TEXT_TAIL))
    rows = [
        hash_features(Excerpt.from_sections((b"", head + between + tail, b"", b"")))[0].tolist()
        for between in (b"\n", middle.encode())
    ]
    assert rows[0] == rows[1]


def test_a_pitch_on_the_subject_is_kept_from_a_very_long_text():
    filler, pitch = text(HAM_WORDS, 9000, 1), "Your watches are ready! See http://shop.example"
    mail = read_mail({"subject": "Cheap watches", "body": f"{filler} {pitch} {filler[::-1]}"})
    assert pitch.encode() in mail.excerpt


def test_no_form_saves_much_unseen_spam(corpus):
    stream, filler = (labelled_mail(corpus(name)) for name in ("enron2", "spamassassin"))
    model = SpamFilter()
    for raw, is_spam in stream[: len(stream) * 2 // 3]:
        model.learn_one(raw, is_spam)
    plain = caught(model, stream, None, filler)
    assert plain > 90
    for form, most in (dict.fromkeys(HIDDEN | ATTACHED, 5) | {"visible filler": 15}).items():
        assert plain - caught(model, stream, form, filler) <= most, form


def test_no_mail_or_label_waits_for_a_kernel_after_compile_kernels():
    code = """
import gc, itertools, numba, streamlearn.filter as f
from streamlearn.evaluation.generator import generated_mail
def count():
    kernels = [one for one in gc.get_objects() if type(one) is numba.core.registry.CPUDispatcher]
    return sum(len(kernel.signatures) for kernel in kernels)
f.compile_kernels()
before, model = count(), f.SpamFilter()
for example in itertools.islice(generated_mail(), 100):
    model.learn(model.serve(example.mail), example.label)
assert 0 < before == count()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_compile_kernels_leaves_none_of_reading_or_scoring_for_later():
    code = (
        "import sys, numba, streamlearn.filter as f; f.compile_kernels()\n"
        "for name, module in list(sys.modules.items()):\n"
        "    for kernel in vars(module).values() if name.startswith('streamlearn.mail') else ():\n"
        "        kernel = getattr(getattr(kernel, '_numba_type_', 0), 'dispatcher', kernel)\n"
        "        if isinstance(kernel, numba.core.dispatcher.Dispatcher):\n"
        "            if not kernel.targetoptions.get('no_cpython_wrapper'):\n"
        "                print(kernel.__name__, len(kernel.signatures))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    compiled = dict(line.split() for line in done.stdout.splitlines())
    assert len(compiled) > 8
    assert {name for name, count in compiled.items() if count != "1"} == set()
