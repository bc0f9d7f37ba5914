"""Finds a banner, footer or subject tag of unknown wording that a gateway added to the spam."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby, pairwise

from streamlearn.mail import Excerpt

FEWEST = 20  # spams
NEARLY_ALL = 0.9
REACH = 100  # words at each end of a text in which it is sought
MIN_LENGTH = 30  # characters; shorter phrases are common in any mail
MAX_LIKENESS = 0.2  # the share of their words that unrelated mails have in common

_TAG = re.compile(r"[\[({<*#+!]+[^\])}>*#+!]{1,40}[\])}>*#+!]+:?|[A-Z][A-Z -]{3,24}:")


def added_texts(spam: Sequence[Excerpt], ham: Iterable[Excerpt]) -> list[str]:
    """Return the texts that a gateway seems to have added, given a sample of each label.

    Such a text is on nearly all the spam, or on over half of it and on some ham. The mails of one
    campaign share text too, so those that hold it must have little else in common. And a mailing
    list adds its footer to live mail as well, so they must not all have come through lists.
    """
    if len(spam) < FEWEST:
        return []
    subjects = [excerpt.header(b"subject").decode() for excerpt in spam]
    shared = _shared_phrases([excerpt.sections.text.decode().split() for excerpt in spam])
    shared = [text for text in dict.fromkeys(shared + _shared_tags(subjects)) if text.isprintable()]
    if not shared:
        return []
    ham = list(ham)
    spam_texts, ham_texts = ([_text(excerpt) for excerpt in sample] for sample in (spam, ham))
    from_lists = [bool(excerpt.header(b"list-id")) for excerpt in (*spam, *ham)]
    found = []
    for phrase in shared:
        by_list = list(compress(from_lists, (phrase in text for text in spam_texts + ham_texts)))
        if sum(by_list) >= NEARLY_ALL * len(by_list):
            continue
        holders = [text for text in spam_texts if phrase in text]
        is_on_ham = sum(phrase in text for text in ham_texts) >= 2
        if (is_on_ham or len(holders) >= NEARLY_ALL * len(spam)) and _are_unrelated(
            holders, shared
        ):
            found.append(phrase)
    return found


def _text(excerpt: Excerpt) -> str:
    return " ".join((excerpt.header(b"subject") + b" " + excerpt.sections.text).decode().split())


def _shared_tags(subjects: list[str]) -> list[str]:
    tags = Counter(found[0] for subject in subjects if (found := _TAG.match(subject)))
    for tag, count in tags.most_common(1):
        if 2 * count > len(subjects):
            return [tag, *_shared_tags([subject.removeprefix(tag).strip() for subject in subjects])]
    return []


def _shared_phrases(texts: list[list[str]]) -> list[str]:
    """The longest runs of words that are made of shingles which most texts hold."""
    ends = [words[:REACH] + words[REACH:][-REACH:] for words in texts]
    counts = Counter(shingle for words in ends for shingle in {s for s, _ in _shingles(words)})
    common = {shingle for shingle, count in counts.items() if 2 * count > len(texts)}
    if not common:
        return []
    # A text with the usual number of them, not one that quotes the banner or lacks it.
    holders = sorted(
        (held, words) for words in ends if (held := sum(s in common for s, _ in _shingles(words)))
    )
    words = holders[len(holders) // 2][1]
    covered = {at for shingle, places in _shingles(words) if shingle in common for at in places}
    runs = groupby(enumerate(words), key=lambda word: word[0] in covered)
    return [" ".join(word for _, word in run) for is_covered, run in runs if is_covered]


def _shingles(words: list[str]) -> Iterator[tuple[str, range]]:
    """Runs of words that are just over MIN_LENGTH long, and their positions."""
    start = length = 0
    for end, word in enumerate(words, 1):
        length += len(word) + 1
        while length >= MIN_LENGTH:
            yield " ".join(words[start:end]), range(start, end)
            if length - len(words[start]) - 1 < MIN_LENGTH:
                break
            length -= len(words[start]) + 1
            start += 1


def _are_unrelated(texts: list[str], shared: list[str]) -> bool:
    """Whether most of these texts, without the shared phrases, are unlike the next one."""
    for phrase in shared:
        texts = [text.replace(phrase, "") for text in texts]
    words = [set(re.findall(r"[^\W\d]{2,}", text)) for text in texts]
    unlike = sum(
        min(len(a), len(b)) >= 5 and len(a & b) < MAX_LIKENESS * len(a | b)
        for a, b in pairwise(words)
    )
    return 2 * unlike > len(words)
