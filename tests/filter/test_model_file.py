"""Saving and loading, and files that cannot be loaded."""

import io
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zstandard
from click.testing import CliRunner
from xxhash import xxh3_64_intdigest

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.cli import streamlearn
from streamlearn.filter import VERSIONS, Versions, model_file
from streamlearn.linear import Perceptron
from streamlearn.models.rule.state import SQUARES

FORMATS = Path(__file__).parents[1] / "formats"
LATER = Versions(VERSIONS.excerpt + 1, VERSIONS.hashing + 1, VERSIONS.rule + 1)
GO_ON = """
import json, sys
from streamlearn import SpamFilter
from streamlearn.mail import Excerpt
model, scores = SpamFilter.load(sys.argv[1]), []
for excerpt, y in json.load(sys.stdin):
    receipt = model.serve(Excerpt(excerpt.encode()))
    model.learn(receipt, y)
    scores.append([receipt.served.score, receipt.served.spam_weight])
print(json.dumps([scores, model.digest()]))
"""


@pytest.fixture(scope="module")
def saved():
    return SpamFilter.load(FORMATS / "model-2.slm").to_bytes("sample")


def sample_lessons():
    lines = (FORMATS / "model-1-lessons.jsonl").read_text().splitlines()
    return [(lesson["raw"], lesson["spam"]) for lesson in map(json.loads, lines)]


def arrays_of(data):
    """By name, the arrays as the file has them."""
    line, _, rest = zstandard.decompress(data[24:]).partition(b"\n")
    content = io.BytesIO(rest)
    return {
        name: np.frombuffer(content.read(np.dtype(kind).itemsize * math.prod(shape)), kind).reshape(
            shape
        )
        for name, (kind, shape) in json.loads(line)["arrays"].items()
    }


def assert_has_all_of(model, old_file):
    """All but what only the five retired voters and the earlier rule needed."""
    old, new = arrays_of(old_file), arrays_of(model.to_bytes())
    del old["blocklist"], old["aggregator"]
    old = {
        name: old[name] for name in old.keys() - {"runs", "streaks", "novelty", "mix", "senders"}
    }
    old["table"] = old["table"][:, [0, 1, 2, 5]]
    for name, array in old.items():
        now = name.replace("learner.", f"{model.learner}.")
        assert np.array_equal(new.get(now, np.zeros_like(array)), array), name


def sealed(content, version=model_file.FORMAT_VERSION):
    body = zstandard.compress(content, 1)
    checksum = xxh3_64_intdigest(body).to_bytes(8, "little")
    return model_file.MAGIC + version.to_bytes(4, "little") + checksum + body


def edited(saved, old, new):
    return sealed(zstandard.decompress(saved[24:]).replace(old, new, 1))


def with_array(saved, name, change):
    header, arrays = model_file.decode(saved)
    return model_file.encode(header, arrays | {name: change(arrays[name])})


def test_a_new_process_on_another_cpu_goes_on_like_an_unbroken_run(
    trained, stream, tmp_path, monkeypatch
):
    lessons = [(mail, y != (i % 20 == 0)) for i, (mail, y) in enumerate(stream[1000:1600])]
    for mail, y in lessons[:300]:
        trained.learn_one(mail, y)
    trained.save(tmp_path / "model")
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")  # no vectors, no fused multiply-add
    other = subprocess.run(
        [sys.executable, "-c", GO_ON, tmp_path / "model"],
        input=json.dumps([(mail.excerpt.decode(), y) for mail, y in lessons[300:]]).encode(),
        capture_output=True,
        check=True,
    )
    scores = []
    for mail, y in lessons[300:]:
        receipt = trained.serve(mail)
        trained.learn(receipt, y)
        scores.append([receipt.served.score, receipt.served.spam_weight])
    assert json.loads(other.stdout) == [scores, trained.digest()]


@pytest.mark.parametrize("sample", ["model-1.slm", "model-2.slm"])
@pytest.mark.parametrize("versions", [VERSIONS, LATER])
def test_a_stored_sample_opens_whole_under_these_and_later_versions(sample, versions, monkeypatch):
    monkeypatch.setattr(model_file, "VERSIONS", versions)
    data = (FORMATS / sample).read_bytes()
    model = SpamFilter.from_bytes(data)
    assert model.learned == 12
    assert (model.spam_threshold, model.ham_threshold) == (0.93, 0.2)
    assert_has_all_of(model, data)
    assert all((model.serve(raw).served.score > 0.5) == y for raw, y in sample_lessons())


def test_a_stored_sample_keeps_its_users_learner_and_silence():
    data = (FORMATS / "model-2-full.slm").read_bytes()
    model = SpamFilter.from_bytes(data)
    assert model.learner == "winnow"
    assert (model.ignored_headers, len(model.ignored_texts)) == ({"x-gateway-*"}, 1)
    assert_has_all_of(model, data)


def test_a_sample_of_format_3_keeps_every_array_and_setting():
    data = (FORMATS / "model-3.slm").read_bytes()
    model = SpamFilter.from_bytes(data)
    old, new = arrays_of(data), arrays_of(model.to_bytes())
    assert {name for name in old if not np.array_equal(old[name], new[name])} == set()
    assert (model.learner, model.shadow_names) == ("perceptron", ("winnow",))
    assert (model.ham_loss.share, model.encoding.id.source) == (0.01, "/opt/encoder")


@pytest.mark.parametrize(("flags", "learned"), [([], 14), (["--new"], 2)])
def test_train_takes_a_format_1_file_under_later_versions(flags, learned, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "VERSIONS", LATER)
    path, table = tmp_path / "model", tmp_path / "mail.csv"
    path.write_bytes((FORMATS / "model-1.slm").read_bytes())
    table.write_text("label,text\nspam,Win a prize\nham,See you at noon\n")
    done = CliRunner().invoke(streamlearn, ["train", str(table), "--model", str(path), *flags])
    assert done.exit_code == 0, done.output
    assert SpamFilter.load(path).learned == learned
    monkeypatch.undo()
    with pytest.raises(StreamlearnError, match="upgrade streamlearn"):
        SpamFilter.load(path)


def test_header_fields_and_arrays_that_it_does_not_know_are_ignored(saved):
    header, arrays = model_file.decode(saved)
    data = model_file.encode(header, {"notes": np.frombuffer(b"odd", np.uint8)} | arrays)
    later = SpamFilter.from_bytes(edited(data, b"{", b'{"later":[1],'))
    assert later.digest() == SpamFilter.from_bytes(saved).digest()


def test_the_origin_lasts_until_the_model_learns(saved, tmp_path):
    path = tmp_path / "model"
    assert SpamFilter.load(FORMATS / "model-1.slm").origin is None
    assert SpamFilter.from_bytes(saved).origin == "sample"
    SpamFilter().save(path, origin="journal-7")
    model = SpamFilter.load(path)
    receipt = model.serve(b"Subject: hello\n\n")
    model.learn(receipt, None)
    assert model.origin == "journal-7"
    model.learn(receipt, True)
    assert model.origin is None
    model.save(path)
    assert SpamFilter.load(path).origin is None


def test_learned_counts_each_mail_that_has_a_label():
    model = SpamFilter()
    receipt, counts = model.serve(b""), []
    for y in True, False, None:
        model.learn(receipt, y)
        counts.append(SpamFilter.from_bytes(model.to_bytes()).learned)
    assert counts == [1, 1, 0]


def test_thresholds_are_saved_and_can_be_overridden():
    data = SpamFilter(spam_threshold=0.8, ham_threshold=0.1).to_bytes()
    model = SpamFilter.from_bytes(data, ham_threshold=0.3)
    assert (model.spam_threshold, model.ham_threshold) == (0.8, 0.3)


def test_the_aggregator_starts_afresh_when_the_experts_change():
    model = SpamFilter()
    model.learn_one("A prize", True)
    saved = model.to_bytes()
    assert SpamFilter.from_bytes(saved).aggregator.losses.any()
    assert not SpamFilter.from_bytes(saved, experts={"new": Perceptron()}).aggregator.losses.any()


UNREADABLE = {
    "not a streamlearn model": lambda saved: b"From: someone\n\nA mail, not a model at all.\n",
    "cut short": lambda saved: saved[:-1],
    "checksum": lambda saved: saved[:99] + bytes([saved[99] ^ 1]) + saved[100:],
    "format 4.*upgrade": lambda saved: sealed(b"", version=4),
    "excerpt version 9[0-9].*upgrade": lambda saved: edited(saved, b'"excerpt":', b'"excerpt":9'),
    "hashing version 9[0-9].*upgrade": lambda saved: edited(saved, b'"hashing":', b'"hashing":9'),
    "rule version 9[0-9].*upgrade": lambda saved: edited(saved, b'"rule":', b'"rule":9'),
    "damaged: Expected `object`": lambda saved: sealed(b"{}\n", version=1),
    "larger than any model": lambda saved: sealed(bytes(model_file.MAX_BYTES + 1)),
    "Invalid enum": lambda saved: edited(saved, b"<f4", b"|O"),
    "buffer is smaller": lambda saved: edited(saved, b"1048576", b"99999999999"),
    "no array 'counted'": lambda saved: edited(saved, b'"counted"', b'"other"'),
    "limit has the wrong size": lambda saved: with_array(saved, "limit", lambda a: a[:-1]),
    "limit is out of range": lambda saved: with_array(saved, "limit", lambda a: a * np.nan),
    "table has the wrong size": lambda saved: with_array(saved, "table", lambda a: a[:10]),
    "table is out of range": lambda saved: with_array(saved, "table", lambda a: a * np.nan),
    "counts are negative": lambda saved: with_array(saved, "table", np.negative),
    "its counts are negative": lambda saved: with_array(
        saved, "table", lambda a: a - (np.arange(a.shape[1]) == SQUARES).astype(a.dtype)
    ),
    "aggregator": lambda saved: with_array(saved, "aggregator", lambda a: a[:-1]),
    "threshold": lambda saved: edited(saved, b'"ham_threshold":0', b'"ham_threshold":7'),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_file_that_cannot_be_read_is_named_and_never_overwritten(saved, tmp_path, cause):
    path, data = tmp_path / "my.model", UNREADABLE[cause](saved)
    path.write_bytes(data)
    for action in SpamFilter.load, SpamFilter().save:
        with pytest.raises(StreamlearnError, match=rf"my\.model.*{cause}"):
            action(path)
    assert path.read_bytes() == data


def test_a_failed_save_leaves_the_old_model_and_no_litter(saved, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(saved)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(StreamlearnError, match="not written: No space left"):
        SpamFilter().save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [saved]


def test_a_new_file_is_private_and_a_replaced_one_keeps_its_mode_and_links(tmp_path):
    path, link, model = tmp_path / "model", tmp_path / "link", SpamFilter()
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o640)
    link.symlink_to(path)
    model.learn_one(b"", True)
    model.save(link)
    assert path.stat().st_mode & 0o777 == 0o640
    assert SpamFilter.load(path).digest() == model.digest()


def test_only_an_ordinary_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StreamlearnError, match="not an ordinary file"):
        SpamFilter().save(tmp_path / "pipe")


def test_a_missing_file_or_folder_is_one_clear_error(tmp_path):
    with pytest.raises(StreamlearnError, match="absent: No such file"):
        SpamFilter.load(tmp_path / "absent")
    with pytest.raises(StreamlearnError, match="not written: No such file"):
        SpamFilter().save(tmp_path / "absent" / "model")
