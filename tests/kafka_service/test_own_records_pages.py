"""The docs' pages on a user's own records, run as they are written."""

import io
import json
import os
import re
import shlex
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import fastavro
import pytest
import yaml

from tests.deploy.files import ROOT, RULE_FILE, panel_queries
from tests.support.broker import wait_until
from tests.support.comments import comment, decision, real_comments
from tests.support.docs import make_files
from tests.support.service import Service

pytestmark = pytest.mark.long

PAST, LIVE = 3000, 2000
PAGE = (ROOT / "docs/guide/3-kafka.md").read_text().split("## Filtering your own records")[1]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def test_the_page_leads_from_a_topic_of_comments_to_a_clean_one_and_the_dashboard(
    broker, tmp_path, corpus, prometheus
):
    everything = real_comments(corpus("messages"))
    comments = list(enumerate(everything[:: len(everything) // (PAST + LIVE)]))[: PAST + LIVE]
    live = [one for one in comments if one[0] % 5 < 2]
    past = [one for one in comments if one[0] % 5 >= 2]
    shapes = [json.loads(comment(17, "Nice video")), json.loads(decision(17, False))]
    assert list(map(json.loads, blocks("json"))) == shapes
    (tmp_path / "comments.toml").write_text(*blocks("toml"))
    lines = (comment(n, text, decision="spam" if y else "ham") + "\n" for n, (text, y) in past)
    (tmp_path / "past.jsonl").write_text("".join(lines), encoding="utf-8")
    script = "".join(blocks("sh")).replace("localhost:9092", broker.address)
    evaluate, train, import_, run, status = (shlex.split(line)[1:] for line in script.splitlines())

    with Service(broker.address, tmp_path) as service:
        # Only the page says where things are, apart from a name that keeps the tests apart.
        service.environment = os.environ | {"STREAMLEARN_INSTANCE": service.cluster.instance}
        assert f"{PAST:,}" in service.command(*evaluate).stdout
        service.command(*train)
        service.command(*import_)
        sent = {f"c{n}".encode(): comment(n, text).encode() for n, (text, _) in live}
        service.send("comments", sent.items())
        worker = service.worker(*run[1:]).ready()
        worker.counted(LIVE)
        service.send("moderation", [(None, decision(n, y)) for n, (_, y) in live[:200]])
        assert worker.counted(LIVE, 200)["labels_total:joined"] == 200
        service.command(*status)

        routed = {name: list(service.read(f"comments-{name}")) for name in ("clean", "spam")}
        passed = [(m.key(), m.value()) for messages in routed.values() for m in messages]
        assert sorted(passed) == sorted(sent.items())
        is_spam = {f"c{n}".encode(): y for n, (_, y) in live}
        blocked = Counter(is_spam[message.key()] for message in routed["spam"])
        # Loose bounds, which show that it filters at all. Its accuracy is measured elsewhere.
        assert blocked[True] > sum(is_spam.values()) / 4, "it blocks too little"
        assert blocked[False] < blocked[True] / 10, "it blocks too much"

        [scrape] = yaml.safe_load(*blocks("yaml"))["scrape_configs"]
        queries = panel_queries(job=scrape["job_name"], step=1)
        with prometheus([worker.port], [RULE_FILE]) as server:
            for (panel, _), query in queries.items():
                if panel in ("Verdicts", "Label outcomes", "Faults"):
                    wait_until(lambda query=query: server.query(query), panel)
            alert = 'ALERTS{alertname="StreamlearnRecordsNotUnderstood", alertstate="firing"}'
            assert not server.query(alert)
            service.send("comments", [(None, '{"comment_id": "c0", "message": "A new shape"}')])
            wait_until(lambda: server.query(alert), "the alert")


SCHEMA = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}},
        {"name": "label", "type": ["null", "string"], "default": None},
        {
            "name": "comment",
            "type": {
                "type": "record",
                "name": "Comment",
                "fields": [{"name": "text", "type": ["null", "string"]}],
            },
        },
    ],
}


class Registry(BaseHTTPRequestHandler):
    """Knows the schema 100001, and is down for its first two requests."""

    def do_GET(self):
        self.server.asked.append(self.path)
        known = self.path == "/schemas/ids/100001"
        self.send_response(503 if len(self.server.asked) < 3 else 200 if known else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"schema": json.dumps(SCHEMA)} if known else {}).encode())

    def log_message(self, *_):
        pass


def avro(number, text, label=None, schema_id=100001):
    record = {"id": f"{number:08}-0000-0000-0000-{0:012}", "label": label}
    fastavro.schemaless_writer(value := io.BytesIO(), SCHEMA, record | {"comment": {"text": text}})
    return b"\0" + schema_id.to_bytes(4) + value.getvalue()


def test_the_avro_example_decodes_mail_and_feedback_and_waits_for_its_registry(service):
    make_files(ROOT / "docs/reference/records.md", service.folder)
    options = ["--decoder", "avro_records:decode", "--field", "body=comment.text"]
    with HTTPServer(("127.0.0.1", 0), Registry) as registry:
        registry.asked = []
        Thread(target=registry.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{registry.server_port}"
        service.environment |= {"SCHEMA_REGISTRY_URL": url, "no_proxy": "127.0.0.1"}
        values = [
            avro(1, "Win a prize"),
            avro(2, None),
            avro(3, "a", schema_id=9),
            avro(4, "a")[:9],
        ]
        service.send("emails", [(None, value) for value in values], 0)
        service.send("feedback", [(None, avro(1, None, "spam"))])
        try:
            metrics = service.worker(*options).counted(4, 1)
            (service.folder / "past").mkdir()
            for number, label in enumerate(["spam", "ham", "ham"]):
                (service.folder / f"past/{number}").write_bytes(avro(number, "Hello", label))
            figures = json.loads(service.command("evaluate", "past", "--json", *options).stdout)
        finally:
            registry.shutdown()
    assert (figures["spam"], figures["ham"]) == (1, 2)
    assert (metrics["labels_total:joined"], metrics["emails_not_understood_total"]) == (1, 2)
    assert sorted(json.loads(m.value())["offset"] for m in service.read("dead-letters")) == [2, 3]
    assert "prize" in service.command("why", service.verdicts()[0]["id"]).stdout
