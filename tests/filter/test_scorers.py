"""What every scorer must do, alone and inside a filter."""

import math
import random

import numpy as np
import pytest

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.filter import BuiltinScorer
from streamlearn.linear import Perceptron
from tests.support.scorers import CountingScorer


@pytest.fixture(params=[BuiltinScorer, CountingScorer])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def lessons(stream):
    """(excerpt, label, previous label), with corrections and retractions."""
    chance, labels, lessons = random.Random(0), {}, []
    for mail, y in chance.choices(stream[:150], k=200):
        previous = labels.get(mail.excerpt)
        labels[mail.excerpt] = y if previous is None else chance.choice([None, not previous])
        lessons.append((mail.excerpt, labels[mail.excerpt], previous))
    return lessons


@pytest.fixture(scope="module")
def excerpts(stream):
    return [mail.excerpt for mail, _ in stream[1000:1200]]


def taught(scorer, lessons):
    for lesson in lessons:
        scorer.learn(*lesson)
    return scorer


def test_it_learns_to_tell_spam_from_ham(kind, stream, excerpts):
    scorer = taught(kind(), [(mail.excerpt, y, None) for mail, y in stream[:500]])
    scored = zip(scorer.score(excerpts), stream[1000:], strict=False)
    assert sum((chance > 0.5) == y for (chance, _), (_, y) in scored) > 150


def test_scoring_gives_chances_and_votes_and_changes_nothing(kind, lessons, excerpts):
    scorer = taught(kind(), lessons)
    before, scored = scorer.digest(), scorer.score(excerpts)
    assert scored == [scorer.score([excerpt])[0] for excerpt in excerpts]
    for excerpt, (chance, votes) in zip(excerpts, scored, strict=True):
        assert 0 <= votes < 1 << len(scorer.voters)
        assert chance == pytest.approx(1 / (1 + math.exp(-scorer.log_odds(excerpt))))
    assert scorer.score([]) == []
    assert scorer.digest() == before


def test_its_state_depends_on_the_lessons_and_their_order(kind, lessons):
    swapped = [lessons[1], lessons[0], *lessons[2:]]
    first, again, *others = (
        taught(kind(), each).digest() for each in (lessons, lessons, swapped, lessons[:-1])
    )
    assert first == again
    assert first not in others


def test_its_experience_counts_the_labels_that_stand(kind, lessons):
    standing = list({excerpt: y for excerpt, y, _ in lessons}.values())
    experience = taught(kind(), lessons).experience
    assert (experience.ham, experience.spam) == (standing.count(False), standing.count(True))


def test_one_that_loads_a_dump_goes_on_alike_and_apart(kind, lessons, excerpts):
    original, copy = taught(kind(), lessons[:100]), taught(kind(), lessons[-5:])
    copy.score(excerpts[:1])
    copy.load(original.dump() | {"of a later release": np.zeros(3)})
    assert copy.score(excerpts) == original.score(excerpts)
    halfway = original.digest()
    taught(copy, lessons[100:])
    assert original.digest() == halfway
    assert taught(original, lessons[100:]).digest() == copy.digest()


def test_a_frozen_copy_keeps_its_chances_to_the_bit(kind, stream):
    excerpts, labels = zip(*((mail.excerpt, y) for mail, y in stream[:2000]), strict=True)
    scorer = kind()
    scorer.score_and_learn(excerpts[:1200], labels[:1200])
    frozen, then = scorer.frozen(), scorer.chances(excerpts[1200:])
    _, beside = scorer.score_and_learn(excerpts[1200:], labels[1200:], frozen)
    assert beside == frozen.chances(excerpts[1200:]) == then != scorer.chances(excerpts[1200:])


def test_an_array_that_is_missing_or_does_not_fit_is_refused(kind):
    scorer, arrays = kind(), kind().dump()
    for name, array in arrays.items():
        with pytest.raises(KeyError, match=name):
            scorer.load({other: arrays[other] for other in arrays if other != name})
        for unfit in array[:-1], array.astype(np.uint8):
            with pytest.raises(ValueError, match=name):
                scorer.load(arrays | {name: unfit})


def test_a_filter_serves_explains_saves_and_clones_with_it(kind, stream, excerpts, tmp_path):
    model = SpamFilter(shadows={"added": Perceptron()}, scorer=kind)
    assert model.expert_names == kind.voters
    assert model.untrained == "no mail learned yet"
    for mail, y in stream[:60]:
        model.learn_one(mail, y)
    assert (model.untrained, model.learned) == (None, 60)
    assert max(one.votes for one in model.serve_many(excerpts)).bit_length() == len(kind.voters) + 1
    assert model.explain(stream[0][0])[0].weight != 0
    for _ in range(2):  # the second replaces the first
        model.save(tmp_path / "model")
    loaded = SpamFilter.load(tmp_path / "model", scorer=kind)
    assert loaded.to_bytes() == model.to_bytes()
    assert model.clone().digest() == SpamFilter(scorer=kind).digest() != model.digest()


def test_the_builtin_scorer_refuses_raw_mail_and_learns_nothing():
    scorer, raw = BuiltinScorer(), b"Subject: hello\n\n"
    with pytest.raises(StreamlearnError, match="not raw mail"):
        scorer.score([raw])
    with pytest.raises(StreamlearnError, match="not raw mail"):
        scorer.learn(raw, True, None)
    assert scorer.digest() == BuiltinScorer().digest()


def test_another_scorers_file_is_refused_by_name_and_not_replaced(tmp_path):
    path = tmp_path / "model"
    SpamFilter(scorer=CountingScorer).save(path)
    before = path.read_bytes()
    for action in SpamFilter.load, SpamFilter().save:
        with pytest.raises(StreamlearnError, match=r"scorer 'counting'.* uses 'builtin'"):
            action(path)
    assert path.read_bytes() == before
