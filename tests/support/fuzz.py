"""Seeded mail made of the fragments that the scanners branch on."""

import random

from streamlearn.filter import BuiltinScorer, Experience
from streamlearn.mail import read_mail
from streamlearn.mail.text.cleaning import visible_text
from tests.support.excerpts import sections
from tests.support.hostile import FORWARD, HTML, MIXED, QUOTED

_OPENINGS = [
    b"",
    b"From ",
    b"From: ",
    b"Subject:",
    b"To: x\n\n",
    HTML,
    HTML,
    HTML + b"<p class=a>x<style>",
    HTML + b"<p class=a>x<style>*{",
    HTML + b"<p style='",
    b"Content-Transfer-Encoding: base64\n\n",
    MIXED,
    QUOTED,
    FORWARD,
]
_FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\t\n\r !\"#&'-./0:;<=>?@axw\x7f\x80\xc2\xe0\xed\xf0\xff"),
    *(letter.encode() for letter in "аж\u200b\u00a0ａ𝐚é中ᎪΩ\U000e0041\U0010ffff"),
    *b"<!-- --> <style> </style <a </a> <div </div> <p> hidden href= style= display:none".split(),
    *b"font-size:0 &# &#x &#x10FFFF; &#55296; &nGt; &Afr; &amp :// www. =? ?= ?q? =E9".split(),
    *(b"\n--b\n", b"\n\n", b"\n>From ", b"\nSubject: ", b"\nFrom: ", b"\nX-Spam: ", b"\nCc:"),
    *(b"\nContent-Type: ", b"text/html", b"multipart/", b"; name=", b"; charset=", b"utf-16"),
    *b"<table> <tr> <td> </table> <b> </b> <li> <svg> <![CDATA[ <template>".split(),
    *b"<body <bdo dir=rtl> <option> class=a var( --a: calc( rgb( base64 text/calendar".split(),
    *b"{ } ( ) [ ] * , \\ /* */ @media :not( :nth-child(".split(),
    *b"color: top: margin: clip-path: transform: inset( !important 1e9".split(),
    *(b"\xe2\x80\xae", b"\xe2\x80\xac", b"https://urldefense.com/?u=", b"%00", b"%ff", b"*0*="),
    *(b"\nContent-Disposition:", b"\nContent-Transfer-Encoding:", b"\n" + b"n" * 75 + b":"),
]


def fuzz(count, seed=0):
    choose, scorer = random.Random(seed), BuiltinScorer()
    scorer.experience = Experience(1000, 1000)  # so that passages and silence count
    for _ in range(count):
        alphabet = choose.sample(_FRAGMENTS, choose.choice([1, 2, 3, 8, 30]))
        length = choose.choices([1, 3, 8, 40, 400, 6000], [4, 4, 4, 6, 2, 1])[0]
        text = b"".join(choose.choices(alphabet, k=length))
        raw = choose.choice(_OPENINGS) + text
        try:
            sections(raw)
            excerpt = read_mail(raw).excerpt
            scorer.learn_unlabelled([scorer.focus(excerpt)])
            scorer.score([excerpt])
            scorer.learn(excerpt, *choose.sample([True, False, None], 2))
            assert read_mail(raw.replace(b"\n", b"\r\n")) == read_mail(raw)
            budget = choose.randrange(8, 80)
            assert len(visible_text(text, budget)[0].decode().encode()) <= budget
        except Exception as error:
            raise AssertionError(raw[:2000]) from error
    return count
