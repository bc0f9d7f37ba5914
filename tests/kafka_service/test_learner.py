"""The docs' Winnow as the live model, on a real broker and under a real Prometheus."""

import json
import math
from pathlib import Path

import pytest

from tests.deploy.files import panel_queries
from tests.support.broker import wait_until
from tests.support.docs import make_files
from tests.support.traffic import label_record

pytestmark = pytest.mark.long

PAGE = Path(__file__).parents[2] / "docs/guide/4-python.md"
PANEL = "The learners against their bounds"
BATCH, PROMISED = 100, 47


def test_winnow_stays_under_its_exported_bound_with_late_labels_and_a_restart(service, prometheus):
    make_files(PAGE, service.folder)
    lines = (service.folder / "messages.jsonl").read_text().splitlines()[: 8 * BATCH]
    messages = [json.loads(line) for line in lines]
    truth = {str(number): message.pop("label") for number, message in enumerate(messages)}
    names, queries = list(truth), panel_queries()
    worker = service.worker("--learner", "rules:winnow").ready()
    key = "learner_{}:rules:winnow".format

    def drawn(line):
        return [value for _, value in server.query(queries[PANEL, line])]

    with prometheus([worker.port]) as server:
        for sent in range(BATCH, len(names) + 1, BATCH):
            batch = names[sent - BATCH : sent]
            service.send("emails", [(name, json.dumps(messages[int(name)])) for name in batch])
            worker.counted(sent)
            late = reversed(names[max(sent - 2 * BATCH, 0) : sent - BATCH])
            service.send("feedback", [label_record(name, truth[name]) for name in late])
            metrics = worker.counted(sent, sent - BATCH)
            assert metrics[key("mistakes")] <= metrics[key("bound")] < math.inf
            if sent == 3 * BATCH:
                wait_until(
                    lambda m=metrics: drawn("{{learner}}: bound") == [m[key("bound")]], "a scrape"
                )
                assert worker.stop() == 0
                after = worker.start().ready().metrics()
                assert all(after[key(name)] == metrics[key(name)] for name in ("mistakes", "bound"))
        wait_until(
            lambda: drawn("{{learner}}: bound") == [metrics[key("bound")]], "the last scrape"
        )
        assert drawn("{{learner}}") == [metrics[key("mistakes")]]
        room = "streamlearn_learner_bound - streamlearn_learner_mistakes"
        [(_, least)] = server.query(f"min_over_time(({room})[10m:500ms])")
        assert least >= 0

    assert "goes on from its checkpoint" in worker.log
    verdicts = {verdict["id"]: verdict for verdict in service.verdicts()}
    wrong = [name for name in names[:-BATCH] if verdicts[name]["votes"]["learner"] != truth[name]]
    assert metrics[key("mistakes")] == len(wrong) > PROMISED  # the delay has broken Winnow's own
    assert metrics[key("bound")] == PROMISED + metrics[key("stale")]
    assert all((verdicts[name]["verdict"] == "spam") == truth[name] for name in names[-BATCH:])
