"""Finding a sentence encoder, and the vectors that it gives."""

import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from river import linear_model

from streamlearn import SentenceEncoder
from streamlearn.mail import read_mail
from streamlearn.mail.encoder import COMMITS, GRAPHS, RECOMMENDED, TOKENIZER, EncoderError
from tests.support.encoder import encoder, folder_of_encoder


def vector(text):
    return np.array([*encoder().transform_one({"body": text}).values()])


def test_a_pitch_in_other_words_lies_nearer_than_another_topic():
    pitch = vector("Cheap pills without a prescription")
    assert len(pitch) == 384 and pitch @ pitch == pytest.approx(1)
    near, far = vector("Low-cost medication, no doctor needed"), vector("The meeting is at noon")
    assert pitch @ near > 0.5 > 0.2 > pitch @ far


@pytest.mark.parametrize("text", ["", " \n", "สวัสดีครับ วันนี้ไปกินข้าวที่ไหนดี ฮึ่ม", "🙂 🙂"])
def test_text_that_it_cannot_read_has_an_empty_vector(text):
    excerpt = encoder().encoded(read_mail({"body": text}).excerpt)
    assert encoder().id.vector_in(excerpt) == b"" and not len(vector(text))


def test_any_bytes_get_a_vector_and_keep_their_other_sections():
    chance = random.Random(0)
    for size in 1, 10, 1000, 10**5:
        for raw in chance.randbytes(size), b"Subject: [SEP]\n\n" + "é\0a ".encode() * size:
            excerpt = read_mail(raw).excerpt
            assert not excerpt.sections.vector
            assert len(encoder().id.vector_in(encoded := encoder().encoded(excerpt))) in (0, 384)
            assert encoded.with_vector(b"") == excerpt


def test_it_feeds_a_river_pipeline_which_can_be_pickled():
    model = SentenceEncoder() | linear_model.LogisticRegression(intercept_lr=0)
    model.learn_one({"body": "Cheap pills without a prescription"}, True)
    model.learn_one(b"Subject: The meeting is at noon\n\n", False)
    model = pickle.loads(pickle.dumps(model))
    assert model.predict_one({"body": "Low-cost medication, no doctor needed"})
    assert not model.predict_one({"body": "Our conference starts after lunch"})


def test_an_encoder_is_known_by_its_files_wherever_they_are(tmp_path):
    same, other = (SentenceEncoder(folder_of_encoder(tmp_path / str(n), n)).id for n in (0, 1))
    assert encoder().id.source == f"{RECOMMENDED}@{COMMITS[RECOMMENDED]}"
    assert same.source == str(tmp_path / "0")
    assert encoder().id.digest == same.digest != other.digest
    (tmp_path / "0" / TOKENIZER).write_bytes((tmp_path / "1" / TOKENIZER).read_bytes())
    with pytest.raises(EncoderError, match="have changed"):
        SentenceEncoder.recorded(same)


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ("", "neither a folder"),
        ("/no/such/folder", "neither a folder"),
        ("some/model", "needs the 40 digits of a commit"),
        (f"{RECOMMENDED}@main", "needs the 40 digits of a commit"),
        (f"{RECOMMENDED}@{'0' * 40}", "has not been downloaded"),
    ],
)
def test_a_name_must_be_pinned(model, problem):
    with pytest.raises(EncoderError, match=problem):
        SentenceEncoder(model, download=False).transform_one(b"")


@pytest.mark.parametrize("name", [TOKENIZER, GRAPHS[0]])
@pytest.mark.parametrize("content", [None, b"", b"{}", b"\xff" * 99])
def test_a_damaged_folder_is_refused_in_one_line(tmp_path, name, content):
    (folder_of_encoder(tmp_path) / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(EncoderError, match=f"encoder {tmp_path}[^\n]*$"):
        SentenceEncoder(tmp_path).transform_one(b"")


def python(code, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_a_folder_needs_no_hub_and_none_of_its_code_is_run(tmp_path):
    (folder_of_encoder(tmp_path) / "modeling.py").write_text("raise SystemExit('it ran')")
    (tmp_path / "config.json").write_text('{"auto_map": {"AutoModel": "modeling.Model"}}')
    code = f"""import os, sys, streamlearn
print(len(streamlearn.SentenceEncoder({str(tmp_path)!r}).transform_one(b"Hello")))
print(os.environ["ORT_DISABLE_TELEMETRY"], "torch" in sys.modules)"""
    assert python(code, HF_HUB_OFFLINE="1").stdout == "384\n1 False\n"


def test_without_the_extra_the_filter_works_and_an_encoder_says_what_to_install():
    code = """import sys
sys.modules.update(dict.fromkeys(["onnxruntime", "tokenizers", "huggingface_hub"]))
from streamlearn import SpamFilter
print(SpamFilter().serve(b"Hello").served.verdict)
SpamFilter(encoder="Xenova/all-MiniLM-L6-v2")"""
    done = python(code)
    assert done.stdout == "unsure\n"
    assert done.stderr.endswith("needs an extra: pip install 'streamlearn[encoder]'\n")
