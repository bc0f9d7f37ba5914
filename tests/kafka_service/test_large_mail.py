"""Backlogs of mail at the size limit."""

import base64
import json

import pytest

pytestmark = pytest.mark.long

HEAD = b"Subject: Report\nContent-Type: application/zip\nContent-Transfer-Encoding: base64\n\n"


def assert_bounded(worker):
    print(f"peak memory: {worker.peak_memory():.0f} MB")
    assert worker.peak_memory() < 1000


def test_a_backlog_of_huge_compressible_mail_is_served_in_bounded_memory(service):
    zeros = HEAD + base64.encodebytes(bytes(17_000_000))
    wrapped = json.dumps({"raw_base64": base64.b64encode(zeros).decode()})
    lesson = json.dumps({"mail": json.loads(wrapped), "label": "spam"})
    packed = {"compression.type": "zstd"}
    service.send("emails", [(f"small-{n}", b"Subject: Small") for n in range(1000)])
    service.send(
        "emails", ((f"m{n}", wrapped if n % 20 == 0 else zeros) for n in range(100)), **packed
    )
    service.send("feedback", [(None, lesson)] * 5, **packed)
    worker = service.worker()
    assert worker.counted(1100, 5, seconds=200)["reconnects_total"] == 0
    assert_bounded(worker)
