"""Generated mail and its labels, as records for the topics."""

import json
from itertools import islice

from streamlearn.evaluation.generator import generated_mail


def generated(count, seed=0):
    return list(islice(generated_mail(seed), count))


def email_records(examples):
    return ((example.name, example.mail) for example in examples)


def label_record(name, label, source="user"):
    word = {True: "spam", False: "ham"}.get(label, label)
    return name, json.dumps({"id": name, "label": word, "source": source})


def label_records(examples):
    return (label_record(example.name, example.label) for example in examples)


def send_labelled(service, examples):
    service.send("emails", email_records(examples))
    service.send("feedback", label_records(examples))
