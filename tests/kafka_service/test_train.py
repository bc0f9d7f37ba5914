from itertools import islice

from streamlearn import SpamFilter
from streamlearn.evaluation.generator import generated_mail
from streamlearn.monitoring.metrics import _as_number
from tests.support.stored import letter, write


def test_train_teaches_a_running_service_what_it_would_teach_a_file(service):
    lines = []
    for number, example in enumerate(islice(generated_mail(), 200)):
        (service.folder / f"{number}.eml").write_bytes(example.mail)
        lines.append(f"{'spam' if example.label else 'ham'} {number}.eml\n")
    (service.folder / "index").write_text("".join(lines))
    worker = service.worker().ready()

    assert service.command("train", "index").stdout.startswith("Published")
    metrics = worker.counted(emails=0, labels=200)
    assert metrics["emails_total:unsure"] == metrics["mistakes:spam_missed"] == 0

    service.command("train", "index", "--model", "model")
    expected = SpamFilter.load(service.folder / "model").digest()
    worker.wait_for(lambda m: m["model_digest"] == _as_number(expected), "the same model")

    write(service.folder / "example.org/sales/Maildir/cur/1", letter("Minutes"))
    service.command("train", "--mailboxes", "example.org")
    worker.counted(emails=0, labels=201)
    assert "stored mails 1," in service.command("forget", "sales@example.org", "--yes").stdout
