"""Mail between a site's users and the world, for an engine on a simulated clock."""

from streamlearn.engine.records import raw_email
from streamlearn.engine.replies import sent_entry

ALICE, BOB, PAT = "alice@example.com", "bob@example.com", "pat@supplier.example"


def letter(sender, to, name, text="Some words", about=None, head=""):
    """A raw mail with the Message-ID `name`, which replies to the one named `about`."""
    head += f"In-Reply-To: <{about}>\n" if about else ""
    ends = f"From: Somebody <{sender}>\nTo: {to}\nMessage-ID: <{name}>\n"
    return f"{head}{ends}Subject: Note\n\n{text}\n".encode()


def send(site, user, to, name, about=None, head="", account=None, text="Some words"):
    """An outgoing mail, which waits in the engine until its next sync."""
    raw = letter(user, to, name, text, about, head)
    if sent := sent_entry(raw, account, user, to.split(", ")):
        site.engine.note_sent(sent)


def receive(site, raw, *recipients, cleaned=None):
    """An arriving mail's verdict, as a mail server gets it."""
    user = recipients[0] if len(recipients) == 1 else None
    email = raw_email(raw, user)._replace(recipients=recipients, cleaned=cleaned)
    return site.engine.score([email])[0]
