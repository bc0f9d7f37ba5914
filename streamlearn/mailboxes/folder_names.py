"""What a folder's name says of its mail. deploy/dovecot has the same lists, in Sieve."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

Role = Literal["junk", "trash", "keep"]


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


# As mail programs and providers name them. Spam is delivered to the first that a user has.
JUNK = _names("""
    Junk, Spam, Junk Email, Junk E-mail, Junk Mail, Bulk Mail, Junk-E-Mail, Spamverdacht,
    Courrier indésirable, Indésirables, Pourriel, Correo no deseado, Posta indesiderata,
    Lixo Eletrônico, Ongewenste e-mail, Wiadomości-śmieci, Nevyžádaná pošta, Skräppost,
    Søppelpost, Uønsket mail, Roskaposti, Correu brossa, Šlamštas, Rämpspost, Thư rác, Спам,
    Нежелательная почта, Нежелана пошта, Ανεπιθύμητα, ספאם, 迷惑メール, 垃圾邮件, 垃圾郵件, 스팸,
    스팸함, จดหมายขยะ, สแปม
""")
TRASH = _names("""
    Trash, Bin, Deleted, Deleted Items, Deleted Messages, Papierkorb, Gelöscht,
    Gelöschte Elemente, Gelöschte Objekte, Corbeille, Éléments supprimés, Papelera,
    Elementos eliminados, Cestino, Posta eliminata, Lixeira, Lixo, Itens Excluídos, Prullenbak,
    Verwijderde items, Kosz, Elementy usunięte, Koš, Papperskorgen, Borttagna objekt, Papirkurv,
    Roskakori, Çöp kutusu, Корзина, Удаленные, Кошик, ゴミ箱, 已删除邮件, 垃圾桶, 휴지통
""")
ARCHIVE = _names("""
    Archive, Archives, Archiv, Archivo, Archivio, Arquivo, Archief, Archiwum, Arkiv, Arkisto, Архив
""")


def _plain(name: str) -> str:
    """Files on a Mac have their accents apart, and exports put _ for a space."""
    return unicodedata.normalize("NFC", name).lower().replace("_", " ")


_ROLES: dict[str, Role] = {
    **{_plain(name): "junk" for name in JUNK},
    **{_plain(name): "trash" for name in TRASH},
    **{_plain(name): "keep" for name in ("INBOX", *ARCHIVE)},
}


def role_of_name(name: str) -> Role | None:
    """The role of a folder with this name, wherever it lies."""
    return _ROLES.get(_plain(name))


def role_of(levels: Sequence[str]) -> Role | None:
    """The role of a folder of a mailbox, given its name and those of the folders above it.

    Only an archive passes its role on to the folders in it.

    >>> [role_of(name.split(".")) for name in ("INBOX.Spam", "Archive.2024", "Junk.Old", "Work")]
    ['junk', 'keep', None, None]
    """
    if len(levels) > 1 and levels[0].upper() == "INBOX":
        levels = levels[1:]
    top, *below = map(role_of_name, levels)
    if not below:
        return top
    is_archive = top == "keep" and not {"junk", "trash"}.intersection(below)
    return "keep" if is_archive else None


def from_imap(name: str) -> str:
    """Decode the modified UTF-7 of IMAP (RFC 3501), in which servers and clients name files.

    >>> from_imap("Gel&APY-schte Elemente"), from_imap("R&-D"), from_imap("Q&A-list")
    ('Gelöschte Elemente', 'R&D', 'Q&A-list')
    """

    def decoded(run: re.Match[str]) -> str:
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&"

    try:
        return re.sub(r"&([A-Za-z0-9+,]*)-", decoded, name)
    except UnicodeError:  # so it is not encoded
        return name
