"""Mail for the tests of users' labels."""

from calendar import month_name

from streamlearn.mail import read_mail
from tests.support.traffic import generated

TRAINING = [(read_mail(example.mail), example.label) for example in generated(400)]


def bulletin(number, address="desk@news.example", host="mail.news.example", headers=""):
    """One of a series of mails from one sender."""
    return (
        f"{headers}From: {address}\nMessage-ID: <{number}.{address[:4]}@{host}>\n"
        f"Subject: Allotment bulletin\n\nCompost, seedlings and trellis rota. Issue {number}.\n"
    ).encode()


# The headers of sources that speak for many writers.
RELAYS = {
    "a contact form": "From: Website <forms@shop.example>\nReply-To: v{n}@mail.example\n",
    "bounces": "From: MAILER-DAEMON@mx.example.com (Mail Delivery System)\n",
    "a list that rewrites From": (
        'From: "Member {n} via Choir" <choir@groups.example>\nTo: choir@groups.example\n'
        "Reply-To: choir@groups.example\nList-Id: <choir.groups.example>\n"
    ),
}


def relayed(kind, number, text):
    """One writer's text, from one of the `RELAYS`."""
    head = RELAYS[kind].format(n=number)
    return f"{head}Message-ID: <{number}@relay.example>\nSubject: A message\n\n{text}\n".encode()


def invoice(number):
    """One of a series of invoices, which differ in their month and their figures."""
    return (
        f"From: billing@power.example\nMessage-ID: <{number}@power.example>\n"
        f"Subject: Invoice {1000 + number} for {month_name[1 + number % 12]}\n\n"
        f"Dear customer, ${17 * number}.50 is now due. Pay online at "
        f"https://power.example/pay/{number}, or call us for free.\n"
    ).encode()
