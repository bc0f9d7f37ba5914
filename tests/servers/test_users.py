"""Users from end to end: real mail servers, HTTP and Kafka, and the operator's commands."""

import json
import re
import shlex

from tests.servers.test_mail_server import train
from tests.support.broker import wait_until
from tests.support.daemons import group_folder
from tests.support.dovecot import SOCKET_GROUP, Dovecot
from tests.support.postfix import HOLD, Postfix
from tests.support.serve_process import NoKafka, Server
from tests.support.service import total
from tests.support.traffic import generated
from tests.support.users import bulletin, invoice

SALES, SUPPORT = "sales@example.com", "support@example.com"


def test_names_at_smtp_and_imap_agree_and_a_users_reports_hold_for_them_alone(
    start, stack, folder, spamc
):
    spamd_socket = group_folder(folder / "run", SOCKET_GROUP) / "spamd"
    dovecot = start(Dovecot, spamd_socket, bare_logins=True)
    server = stack.enter_context(Server(NoKafka(folder), "state", spamd=spamd_socket))
    aliases = f"inline:{{info@example.com={SALES}}}"
    postfix = start(Postfix, [server.milter], dovecot.lmtp_port, virtual_alias_maps=aliases)
    sales, support = (stack.enter_context(dovecot.login(name)) for name in ("Sales", "support"))
    train(server.ready())
    for number in range(6):
        assert spamc(server.spamd, "-L", "ham", mail=bulletin(number))[0] == 0

    def deliver(number, account, *recipients):
        queue_id = postfix.send(bulletin(number), *recipients)
        return account.find(f"<{number}.desk@"), queue_id

    for number, address in (10, "info@example.com"), (11, "INFO@example.com"):
        mail, _ = deliver(number, sales, address)
        assert mail.folder == "INBOX"
        sales.move(mail, "Junk")
        dovecot.settle()
    assert deliver(12, sales, "info@example.com")[0].folder == "Junk"
    junked, queue_id = deliver(13, sales, "Sales@Example.COM")
    assert junked.folder == "Junk"
    assert deliver(14, support, SUPPORT)[0].folder == "INBOX"
    assert deliver(15, support, SALES, SUPPORT)[0].folder == "INBOX"
    server.wait_for(lambda metrics: total(metrics, "emails_total") == 6, "the receipts")
    assert "Personal this user junks this sender" in server.command("why", queue_id)

    assert "Nothing was changed" in server.command("forget", SALES)
    said = server.command("forget", "<SALES+x@example.com>", "--yes")
    assert f"{SALES}: stored mails 3, senders and lists 1" in said
    assert "in the journal's old records" in said
    server.wait_for(lambda metrics: metrics["stored_emails"] == 300 + 6 + 6 + 2 - 3, "the erasure")
    assert deliver(16, sales, SALES)[0].folder == "INBOX"


def test_on_kafka_a_preference_is_rolled_back_relearned_and_forgotten_for_good(service):
    worker = service.worker("--silence", "off")
    known = [(e.mail, e.label) for e in generated(300)] + [(bulletin(n), False) for n in range(6)]
    labels = [{"mail": {"raw": raw.decode()}, "label": label} for raw, label in known]
    for n in 10, 11:
        labels.append({"mail": {"raw": bulletin(n).decode()}, "label": "spam", "user": SALES})
    service.send("feedback", [(None, json.dumps(label)) for label in labels], partition=0)
    with_preference = worker.counted(0, len(labels))["model_digest"]
    mails = [{"id": user, "user": user, "raw": bulletin(20).decode()} for user in (SALES, SUPPORT)]
    service.send("emails", [(None, json.dumps(mail)) for mail in mails])
    worker.counted(2)
    verdicts = {one["id"]: (one["verdict"], one.get("reason")) for one in service.verdicts()}
    assert verdicts == {SALES: ("spam", "this user junks this sender"), SUPPORT: ("ham", None)}

    def roll_back(count, *options):
        said = service.command("rollback", "--before", "1h", *options, "--yes").stdout
        metrics = worker.wait_for(lambda found: found["rollbacks_total"] == count, "the rollback")
        return said, metrics["model_digest"]

    said, without = roll_back(1, "--except-user", SALES.upper())
    assert ("2 skipped" in said, without != with_preference) == (True, True)
    assert roll_back(2, "--relearn")[1] == with_preference
    assert "the input topics" in service.command("forget", SALES, "--yes").stdout
    assert roll_back(3, "--relearn")[1] == without
    worker.stop()
    worker.wipe()
    metrics = worker.start().ready().metrics()
    assert (metrics["model_digest"], metrics["stored_emails"]) == (without, len(known) + 1)


def test_status_names_a_user_who_stands_out_and_its_command_undoes_their_labels(
    stack, folder, spamc
):
    server = stack.enter_context(Server(NoKafka(folder), "state", spamd=folder / "spamd"))
    train(server.ready())
    assert spamc(server.spamd, "-L", "ham", "-u", SUPPORT, mail=bulletin(1))[0] == 0
    for mail in [one.mail for one in generated(300) if not one.label][:40]:
        assert spamc(server.spamd, "-L", "spam", "-u", SALES, mail=mail)[0] == 0
    metrics = server.wait_for(lambda found: found["users_standing_out"] == 1, "the metric")
    assert not any("sales" in name for name in metrics)
    said = wait_until(
        lambda: re.search(r"Stands out +(\S+) .*\n.*: streamlearn (.*)", server.command("status")),
        "a tick",
    )
    assert said[1] == SALES
    assert "40 skipped" in server.command(*shlex.split(said[2]), "--yes")
    server.wait_for(lambda found: found["users_standing_out"] == 0, "the rollback")


def test_at_smtp_a_preference_rejects_nothing_and_a_rescue_holds_among_recipients(
    start, stack, folder, spamc
):
    options = "--reject-above", "5"
    server = stack.enter_context(Server(NoKafka(folder), "state", *options, spamd=folder / "spamd"))
    postfix = start(Postfix, [server.milter], **HOLD)
    train(server.ready())
    for number in range(8):
        user = ("-u", SALES) if number >= 6 else ("-u", SUPPORT)
        for mail, is_spam in (bulletin(number), False), (invoice(number), True):
            label = "spam" if is_spam != (number >= 6) else "ham"
            assert spamc(server.spamd, "-L", label, *user, mail=mail)[0] == 0
    junked = postfix.held(postfix.send(bulletin(9), SALES))
    assert junked["X-Spam-Status"].startswith("Yes, score=5.0 ")
    rescued = postfix.held(postfix.send(invoice(9), "desk@example.com", SALES))
    assert "this user wants this sender" in rescued["X-Streamlearn"]
