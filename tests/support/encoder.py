"""The real sentence encoder, which is downloaded once, and mail that has its vectors."""

from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download
from msgspec.structs import replace

from streamlearn import SentenceEncoder
from streamlearn.mail import read_mail
from streamlearn.mail.encoder import COMMITS, GRAPHS, RECOMMENDED, TOKENIZER
from tests.support.traffic import generated


@cache
def encoder(model=RECOMMENDED):
    return SentenceEncoder(model)


def with_vectors(stream, model=RECOMMENDED):
    return [(replace(mail, excerpt=encoder(model).encoded(mail.excerpt)), y) for mail, y in stream]


def without_vector(mail):
    return replace(mail, excerpt=mail.excerpt.with_vector(b""))


@cache
def lessons():
    """Generated mail with its vectors, and its labels."""
    return with_vectors([(read_mail(one.mail), one.label) for one in generated(160)])


def folder_of_encoder(folder, is_another=False):
    """The same files in a folder. Another encoder has a blank more in its tokenizer's file."""
    (folder / "onnx").mkdir(parents=True)
    graph, tokenizer = (
        Path(hf_hub_download(RECOMMENDED, name, revision=COMMITS[RECOMMENDED]))
        for name in (GRAPHS[0], TOKENIZER)
    )
    (folder / GRAPHS[0]).symlink_to(graph)
    (folder / TOKENIZER).write_bytes(tokenizer.read_bytes() + b" " * is_another)
    return folder
