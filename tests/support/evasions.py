"""Ways to pad a spam or to move its pitch, and how much spam each one gets past the filter."""

import base64
import html
import random
from itertools import islice

from streamlearn.mail import fields, read_mail
from tests.support.disguises import as_mail

COVER = "Please see the attached file."


def paragraphs(text):
    return html.escape(text).replace("\n", "<br>\n")


def multipart(headers, parts, kind="mixed"):
    opening = f"Content-Type: multipart/{kind}; boundary=b0und\n\n".encode()
    return headers + opening + b"".join(b"--b0und\n%b\n" % part for part in parts) + b"--b0und--\n"


def part(text, subtype="plain"):
    return as_mail(text, subtype, headers=b"")


def attachment(content, media_type, name):
    head = (
        f'Content-Type: {media_type}\nContent-Disposition: attachment; filename="{name}"\n'
        "Content-Transfer-Encoding: base64\n\n"
    )
    return head.encode() + base64.encodebytes(content)


def calendar(text):
    for plain in "\\;,":
        text = text.replace(plain, "\\" + plain)
    line = ("DESCRIPTION:" + text.replace("\n", "\\n")).encode()
    folded = b"\r\n ".join(line[at : at + 74] for at in range(0, len(line), 74))
    return b"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\n%b\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n" % folded


def drawing(text):
    lines = "".join(f"<text>{html.escape(line)}</text>" for line in text.split("\n"))
    return f'<svg xmlns="http://www.w3.org/2000/svg">{lines}</svg>'.encode()


def pdf(text):
    links = [word for word in text.split() if word.startswith("http") and word.isascii()]
    annotations = "".join(f"<< /A << /S /URI /URI ({link}) >> >>\n" for link in links)
    return f"%PDF-1.4\n{annotations}%%EOF\n".encode()


def _hidden(opening, closing="</div>", sheet=""):
    def build(headers, pitch, before, after):
        before, after = (opening + paragraphs(text) + closing for text in (before, after))
        page = f"<html>{sheet}<body>{before}{paragraphs(pitch)}{after}</body></html>"
        return as_mail(page, "html", headers=headers)

    return build


def _attached(encode, media_type, name):
    return lambda headers, pitch, *_: multipart(
        headers, [part(COVER), attachment(encode(pitch), media_type, name)]
    )


def _styled(style):
    return _hidden(f'<div style="{style}"><span>', "</span></div>")


def _visible(headers, pitch, before, after):
    return as_mail(f"{before}\n{pitch}\n{after}", headers=headers)


def _above_a_quotation(headers, pitch, before, _):
    quoted = "".join(f"> {line}\n" for line in before.splitlines())
    return as_mail(f"{pitch[:400]}\n\nOn Monday you wrote:\n{quoted}", headers=headers)


def _filler_attached(headers, pitch, *fillers):
    before, after = (attachment(text.encode(), "text/plain", "notes.txt") for text in fillers)
    return multipart(headers, [before, part(pitch), after])


def _unshown_alternatives(headers, pitch, *fillers):
    pages = [part(paragraphs(text), "html") for text in (*fillers, pitch)]
    return multipart(headers, pages, "alternative")


def _reversed(headers, pitch, *_):
    mirrored = pitch.translate(str.maketrans("()<>[]{}", ")(><][}{"))
    lines = (f"\u202e{line[::-1]}\u202c" for line in mirrored.split("\n"))
    return as_mail("\n".join(lines), headers=headers)


# Each form makes a mail from its headers, its pitch, and the filler for before and after that.
HIDDEN = {
    "display: none": _styled("display:none"),
    "font size": _styled("font-size:0px"),
    "visibility": _styled("visibility:hidden"),
    "colour": _styled("color:#ffffff"),
    "box with no height": _styled("max-height:0;overflow:hidden"),
    "position": _styled("position:absolute;left:-9999px"),
    "style sheet": _hidden('<div class="n">', sheet="<style>.n{display:none}</style>"),
    "template": _hidden("<template>", "</template>"),
    "unshown alternatives": _unshown_alternatives,
    "right-to-left override": _reversed,
}
ATTACHED = {
    "filler as text files": _filler_attached,
    "HTML as octet-stream": _attached(
        lambda text: f"<html>{paragraphs(text)}</html>".encode(),
        "application/octet-stream",
        "doc.html",
    ),
    "mail as octet-stream": _attached(
        lambda text: as_mail(text, headers=b""), "application/octet-stream", "mail.eml"
    ),
    "SVG": _attached(drawing, "image/svg+xml", "doc.svg"),
    "calendar invitation": _attached(calendar, "application/ics", "invite.ics"),
}
FORMS = HIDDEN | ATTACHED | {"PDF": _attached(pdf, "application/pdf", "doc.pdf")}
FORMS["visible filler"] = _visible
FORMS["its first 400 characters above a quotation"] = _above_a_quotation


def unseen(stream, is_spam):
    """The fields of one class's mail in the last third of a stream, which is never learned."""
    rest = stream[len(stream) * 2 // 3 :]
    return (fields(read_mail(raw).excerpt) for raw, y in rest if y == is_spam)


def caught(model, stream, form, filler_stream, length=2000, count=300):
    """The percentage of unseen spam that is caught in a form, or plain if `form` is None.

    A spam keeps only its sender, subject and text, so that routing headers cannot make up for the
    words. The filler on each side is `length` characters of ham, drawn afresh for each spam.
    """
    choose, ham = (
        random.Random(0),
        [mail["body"] for mail in islice(unseen(filler_stream, False), 600)],
    )

    def filler():
        text = ""
        while len(text) < length:
            text += choose.choice(ham) + "\n"
        return text[:length]

    verdicts = []
    for mail in islice(unseen(stream, True), count):
        headers = "From: {sender}\nSubject: {subject}\n".format_map(mail).encode()
        if form:
            raw = FORMS[form](headers, mail["body"], filler(), filler())
        else:
            raw = as_mail(mail["body"], headers=headers)
        verdicts.append(model.serve(raw).served.verdict == "spam")
    return 100 * sum(verdicts) / len(verdicts)
