"""The ways in which a spammer makes the same words look new to a filter, and what they gain."""

import base64
import html
import quopri
import random
import re

from streamlearn import SpamFilter
from streamlearn.mail import fields, read_mail

_CYRILLIC = str.maketrans("aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ")
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(65, 123) if chr(code).isalpha()}
_BOLD = {ord("a") + place: 0x1D41A + place for place in range(26)}
_SQUARED = {ord("A") + place: 0x1F170 + place for place in range(26)}
_WORD = re.compile(r"(?<![&#\w])[A-Za-z]{4,}")


def as_mail(body, subtype="plain", encoding="8bit", headers=b"Subject: Hello\n"):
    encode = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
    mime = f"Content-Type: text/{subtype}; charset=utf-8\nContent-Transfer-Encoding: {encoding}\n\n"
    return headers + mime.encode() + encode[encoding](body.encode())


def _in_words(change):
    return lambda text: _WORD.sub(lambda word: change(word[0]), text)


def _split_by(filler):
    return _in_words(lambda word: word[:2] + filler + word[2:])


def _page(disguise):
    return lambda text: disguise(html.escape(text).replace("\n", "<br>"))


def _noise(count):
    choose = random.Random(0).choices
    return " ".join("".join(choose("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(count))


_NOISE = _noise(2000)

# name: (what becomes of the text, its subtype, its transfer encoding)
DISGUISES = {
    "invisible characters": (_split_by("\u200b\u00ad"), "plain", "8bit"),
    "look-alike letters": (_in_words(lambda word: word.translate(_CYRILLIC)), "plain", "8bit"),
    "full-width letters": (lambda text: text.translate(_FULL_WIDTH), "plain", "8bit"),
    "mathematical letters": (lambda text: text.translate(_BOLD), "plain", "8bit"),
    "base64": (str, "plain", "base64"),
    "quoted-printable": (str, "plain", "quoted-printable"),
    "blank prefix": (lambda text: " \n\u00a0\u200c" * 5000 + text, "plain", "8bit"),
    "repeated prefix": (lambda text: "regards " * 5000 + text, "plain", "8bit"),
    "entities": (_page(_in_words(lambda w: f"{w[0]}&#{ord(w[1])};{w[2:]}")), "html", "8bit"),
    "empty tags": (_page(_split_by("<b></b>")), "html", "8bit"),
    "comments": (_page(_split_by("<!-- a > b -->")), "html", "8bit"),
    "hidden letters": (_page(_split_by('<i style="display: none">q</i>')), "html", "8bit"),
    "hidden prefix": (_page(lambda text: f"<div hidden>{_NOISE}</div>{text}"), "html", "8bit"),
    "markup prefix": (_page(lambda text: f"<style>{_NOISE}</style>{text}"), "html", "8bit"),
}

# Forms of short messages. They keep the words, but not always their case or every blank.
CHAT_STYLES = {
    "negative squared letters": lambda text: text.upper().translate(_SQUARED),
    "emoji for spaces": lambda text: text.replace(" ", "🔥"),
    "bracketed letters": lambda text: re.sub(r"([!-~])", r"【\1】", text),
    "spaced letters": " ".join,
}

# Words that the reader does see change the mail: the text stays in the excerpt, but diluted.
VISIBLE_PADDING = {
    "random words before": (lambda text: f"{_NOISE}\n{text}", "plain", "8bit"),
    "random words after": (lambda text: f"{text}\n{_NOISE}", "plain", "8bit"),
}


def disguised(name, text, headers=b"Subject: Hello\n"):
    disguise, subtype, encoding = (DISGUISES | VISIBLE_PADDING)[name]
    return as_mail(disguise(text), subtype, encoding, headers)


def undisguised(name, text, headers=b"Subject: Hello\n"):
    """The same words in the same kind of part, sent plainly."""
    subtype = (DISGUISES | VISIBLE_PADDING)[name][1]
    return as_mail(_page(str)(text) if subtype == "html" else text, subtype, "8bit", headers)


def points_lost(stream, names, unseen=300):
    """For each disguise: how much spam is caught when plain, and the percentage of that it saves.

    The filter learns the first two thirds of `stream`, and meets the spam of the rest with only
    its sender, subject and text, so that routing headers cannot make up for the words.
    """
    cut = len(stream) * 2 // 3
    model = SpamFilter()
    for raw, is_spam in stream[:cut]:
        model.learn_one(raw, is_spam)
    spam = [fields(read_mail(raw).excerpt) for raw, is_spam in stream[cut:] if is_spam][:unseen]
    headers = "From: {sender}\nSubject: {subject}\n"
    spam = [(mail["body"], headers.format_map(mail).encode()) for mail in spam]

    def is_caught(raw):
        return model.serve(raw).served.verdict == "spam"

    losses = {}
    for name in names:
        caught = [mail for mail in spam if is_caught(undisguised(name, *mail))]
        missed = sum(not is_caught(disguised(name, *mail)) for mail in caught)
        losses[name] = len(caught), 100 * missed / len(caught)
    return losses
