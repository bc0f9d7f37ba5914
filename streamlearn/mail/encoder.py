"""A pretrained sentence encoder: finds its files, and turns the start of a mail into a vector."""

import logging
import os
import re
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from river import base
from xxhash import xxh3_64

from streamlearn.errors import StreamlearnError, require
from streamlearn.mail.encoder_id import MAX_DIMENSIONS, EncoderId
from streamlearn.mail.excerpt import Excerpt, Mail
from streamlearn.mail.features import FlatMail
from streamlearn.mail.reading import read_mail

RECOMMENDED = "Xenova/all-MiniLM-L6-v2"
COMMITS = {RECOMMENDED: "751bff37182d3f1213fa05d7196b954e230abad9"}
TOKENIZER = "tokenizer.json"
GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
MAX_TOKENS, MAX_BYTES = 128, 2000  # of the subject and the text
MOST_UNKNOWN = 0.1  # of the tokens. With more, the text is in a script that the encoder lacks

_ON_THE_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.*))?", re.ASCII)

log = logging.getLogger(__name__)


class EncoderError(StreamlearnError):
    """An encoder cannot be loaded. The message says why."""


class SentenceEncoder(base.Transformer):
    """Turns a mail into a vector of its meaning. It needs the extra `streamlearn[encoder]`.

    A mail is anything that `SpamFilter` takes. Nothing is learned. Only a tokenizer and an ONNX
    graph are read, so no code from the model is run. They are loaded when first needed.

    Parameters
    ----------
    model
        A folder, or `NAME@COMMIT` on the Hugging Face hub. The default needs no commit.
    download
        Whether to fetch a model that is not yet in the hub's cache on this machine.
    """

    def __init__(self, model: str | os.PathLike[str] = RECOMMENDED, download: bool = True) -> None:
        self.model = model
        self.download = download

    @classmethod
    def recorded(cls, known: EncoderId) -> "SentenceEncoder":
        """The encoder that a model or a service was taught with. A record never downloads it."""
        encoder = cls(known.source, download=False)
        if encoder.id.digest != known.digest:
            raise EncoderError(f"the files of the encoder {known.source} have changed")
        return encoder

    @property
    def id(self) -> EncoderId:
        """Where it is from, and the digest of its files."""
        return self._network.id

    def encoded(self, excerpt: Excerpt, seen: Excerpt | None = None) -> Excerpt:
        """The excerpt with its vector, which is made from `seen` if some of it is ignored."""
        if self.id.vector_in(excerpt) is not None:
            return excerpt
        return excerpt.with_vector(self.id.packed(self._network.vector(seen or excerpt)))

    def transform_one(self, x: Any) -> dict[Any, float]:
        """The mail's vector, of unit length, under the keys `meaning_0`, `meaning_1` and so on.

        It is empty for a mail with no text, or in a script that the encoder lacks.
        """
        mail = x.whole() if isinstance(x, FlatMail) else x
        excerpt = self.encoded(mail if isinstance(mail, Excerpt) else read_mail(mail).excerpt)
        vector = np.frombuffer(self.id.vector_in(excerpt) or b"", np.int8).astype(float)
        values = (vector / np.linalg.norm(vector)).tolist()
        return {f"meaning_{n}": value for n, value in enumerate(values)}

    @cached_property
    def _network(self) -> "_Network":
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise EncoderError("an encoder needs an extra: pip install 'streamlearn[encoder]'")
        try:
            source, tokenizer, graph = _find(os.fspath(self.model), self.download)
            return _network(source, tokenizer, graph, _digest(tokenizer, graph))
        except EncoderError:
            raise
        except Exception as error:  # the libraries have no common class for theirs
            problem = " ".join(str(error).split())
            raise EncoderError(f"cannot load the encoder {self.model}: {problem:.300}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "download": self.download}

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}


class Encoding:
    """Gives a filter's mail its vectors. A mail that cannot have one is passed on, with a warning.

    An encoder that is named is loaded at once, and must be there. One that is only recorded is
    loaded for the first mail that needs it, so a filter that is given excerpts never runs it.
    """

    def __init__(self, given: "str | os.PathLike[str] | SentenceEncoder | EncoderId") -> None:
        if isinstance(given, str | os.PathLike):
            given = SentenceEncoder(given)
        is_known = isinstance(given, SentenceEncoder | EncoderId)
        require(is_known, f"an encoder is a name or a folder, not {given!r:.60}")
        self.id = given if isinstance(given, EncoderId) else given.id

    def encoded(self, mail: Mail, seen: Excerpt) -> Mail:
        """The mail with the vector of what the filter sees of it."""
        if self.id.vector_in(mail.excerpt) is None and self._encoder:
            try:
                return replace(mail, excerpt=self._encoder.encoded(mail.excerpt, seen))
            except EncoderError as error:
                log.warning("a mail is judged without the encoder: %s", error)
        return mail

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        try:
            return SentenceEncoder.recorded(self.id)
        except EncoderError as error:
            log.warning("mail is judged without the encoder: %s", error)
            return None

    def __getstate__(self) -> dict[str, Any]:
        return {"id": self.id}


class _Network:
    """A tokenizer and a graph, whose output is averaged over the tokens. Any thread may use it."""

    def __init__(self, source: str, tokenizer: Path, graph: Path, digest: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it reports to its maker, from its import on
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        try:
            words = Tokenizer.from_file(tokenizer)
        except ValueError as error:
            raise ValueError(f"{TOKENIZER}: {error}") from None
        words.padding, words.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = words.compile()
        unknown = (self._tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>"))
        self._unknown = set(unknown) - {None}
        self._frame = len(self._tokenizer.encode(""))  # the tokens that surround any text

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # its errors are raised
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        trial = self._run(self._tokenizer.encode("A trial").ids)
        if trial.ndim != 1 or not 0 < len(trial) <= MAX_DIMENSIONS:
            raise ValueError(f"it must give up to {MAX_DIMENSIONS:,} numbers for each token")
        self.id = EncoderId(source, digest, len(trial))

    def vector(self, excerpt: Excerpt) -> bytes:
        start = (excerpt.header(b"subject") + b"\n" + excerpt.sections.text)[:MAX_BYTES]
        try:
            tokens = self._tokenizer.encode(start.decode(errors="ignore")).ids
            unknown = sum(token in self._unknown for token in tokens)
            if unknown >= MOST_UNKNOWN * (len(tokens) - self._frame):
                return b""
            mean = self._run(tokens)
        except Exception as error:  # only its kind, since its message may quote tokens
            raise EncoderError(f"{self.id.source} raised {type(error).__name__}") from None
        if not 0 < (largest := np.abs(mean).max()) < np.inf:
            raise EncoderError(f"{self.id.source} gave no vector")
        return bytes(np.rint(127 * mean / largest).astype(np.int8).data)

    def _run(self, tokens: list[int]) -> Any:
        ids = np.array([tokens], np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        given = {name: array for name, array in known.items() if name in self._inputs}
        return self._session.run(None, given)[0][0].mean(axis=0)


_network = lru_cache(maxsize=2)(_Network)  # filters that have one encoder share its memory


def _digest(tokenizer: Path, graph: Path) -> str:
    digest = xxh3_64()
    for path in tokenizer, *sorted(graph.parent.glob(f"{graph.name}*")):  # weights may lie beside
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def _find(model: str, download: bool) -> tuple[str, Path, Path]:
    """A model's source, with its commit or as an absolute path, and its tokenizer and graph."""
    if model and (folder := Path(model)).is_dir():
        return _in_folder(str(folder.absolute()), folder)
    if not (parts := _ON_THE_HUB.fullmatch(model)):
        raise EncoderError(f"the encoder {model!r:.200} is neither a folder nor OWNER/NAME@COMMIT")
    name, commit = parts[1], parts[2] or COMMITS.get(parts[1], "")
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise EncoderError(
            f"there is no folder {model}. A model on the hub needs the 40 digits of a commit, so "
            f"that it never changes: {name}@COMMIT, from https://huggingface.co/{name}/commits"
        )
    return _on_the_hub(name, commit, download)


def _in_folder(source: str, folder: Path) -> tuple[str, Path, Path]:
    graph = next((folder / name for name in GRAPHS if (folder / name).is_file()), None)
    if not (graph and (folder / TOKENIZER).is_file()):
        raise EncoderError(f"the encoder {source} needs {TOKENIZER} and one of {', '.join(GRAPHS)}")
    return source, folder / TOKENIZER, graph


def _on_the_hub(name: str, commit: str, download: bool) -> tuple[str, Path, Path]:
    import huggingface_hub as hub

    source = f"{name}@{commit}"
    tokenizer, *graphs = (
        hub.try_to_load_from_cache(name, file, revision=commit) for file in (TOKENIZER, *GRAPHS)
    )
    if not (isinstance(tokenizer, str) and any(isinstance(graph, str) for graph in graphs)):
        if not download:
            raise EncoderError(f"the encoder {source} has not been downloaded on this machine")
        files = [one.rfilename for one in hub.model_info(name, revision=commit).siblings or ()]
        for file in [graph for graph in GRAPHS if graph in files][:1]:
            hub.hf_hub_download(name, file, revision=commit)
        tokenizer = hub.hf_hub_download(name, TOKENIZER, revision=commit)
    return _in_folder(source, Path(str(tokenizer)).parent)
