"""What features, added experts and other learners do to accuracy and speed.

python -m benchmarks.learners features|experts|speed|service|certified
"""

import random
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from river import linear_model

from benchmarks.workloads import WORKLOADS
from streamlearn import MailFeatures, SpamFilter
from streamlearn.cli.model_options import own_learner
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.live_model import own_models
from streamlearn.engine.records import Feedback, read_email
from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.journal.settings import SettingsChange
from streamlearn.linear import Perceptron, Winnow
from streamlearn.mail import read_mail
from streamlearn.mail.features import feature_vector
from streamlearn.models.named import NAMED

RULES = {
    "a boolean": lambda given: not given["verified"],
    "one of four texts": lambda given: given["channel"] == "api",
    "age below 30": lambda given: given["age"] < 30,
    "ratio above 0.7": lambda given: given["ratio"] > 0.7,
    "address in 10.3": lambda given: given["address"].startswith("10.3."),
}
REGIMES = {
    "all mail": Regime(delay=100),
    "a tenth": Regime(delay=100, labelled=0.1),
    "delivered mail": Regime(delay=100, only_delivered=True),
    "mistakes": Regime(delay=100, only_mistakes=True),
    "missed spam": Regime(delay=100, only_mistakes=True, only_delivered=True),
}
TRAINING = 1000


def certified():
    """Mistakes beside the certified bound, and what certifying costs."""
    for corpus in "spamassassin", "enron1":
        stream = [(feature_vector(raw), y) for raw, y in WORKLOADS[corpus]()]
        for kind in Perceptron, Winnow:
            took = []
            for model in kind(), kind(), kind(certify=True):  # the first loads the kernels
                start = time.process_time()
                for x, y in stream:
                    model.learn_one(x, y)
                took.append(f"{(time.process_time() - start) / len(stream) * 1e6:.0f} µs")
            print(corpus, kind.__name__, model.updates, model.guarantee(), *took[1:])


def own_winnow():
    """The named `winnow`, for a process of its own."""
    return MailFeatures() | Winnow()


def random_features(chance):
    return {
        "age": int(3000 ** chance.random()),
        "ratio": chance.random(),
        "channel": chance.choice(["api", "web", "app", "sms"]),
        "verified": chance.random() < 0.7,
        "address": "10.{}.{}.{}".format(*map(chance.randrange, (5, 256, 256))),
        "agent": f"{chance.choice('ABCD')}/{chance.randrange(99)}.{chance.randrange(99)}",
        "id": str(chance.random()),
    }


def features():
    """The share of messages 1,001 to 3,000 on the wrong side of 1/2, if a feature decides."""
    for corpus in "sms", "enron1":
        texts = [raw for raw, _ in WORKLOADS[corpus]()[:3000]]
        random.Random(0).shuffle(texts)
        for name, rule in RULES.items():
            chance, model, wrong = random.Random(1), SpamFilter(), []
            for raw in texts:
                given = random_features(chance)
                receipt = model.serve({"raw": raw, "features": given})
                wrong.append((receipt.served.score > 0.5) != rule(given))
                model.learn(receipt, rule(given))
            print(f"{corpus:8}{name:20}{sum(wrong[1000:]) / 2000:.2%}")


class Oracle:
    """An added model that knows every label."""

    def __init__(self, mails):
        self.truth = {mail.excerpt: float(y) for mail, y in mails}

    def predict(self, excerpts):
        return [self.truth[excerpt] for excerpt in excerpts]

    def teach(self, excerpt, y):
        pass


def caught_and_lost(model, mails, regime):
    queue, counts = LabelQueue(regime), Counter()
    for mail, y in mails[:TRAINING]:
        model.teach(mail, y)
    for mail, y in mails[TRAINING:]:
        receipt = model.serve(mail)
        counts[y, blocked := receipt.served.verdict == "spam"] += 1
        for earlier, label in queue.step(receipt, y, blocked):
            model.learn(earlier, label)
    caught = counts[True, True] / (counts[True, True] + counts[True, False])
    return f"{caught:.1%} ({counts[False, True]})"


def experts():
    """Spam caught and ham lost: alone, with River's logistic regression, and with an oracle."""
    for corpus in "enron1", "spamassassin":
        mails = [(read_mail(raw), y) for raw, y in WORKLOADS[corpus]()]
        for name, regime in REGIMES.items():
            added = {}, {"added": linear_model.LogisticRegression()}, {"added": Oracle(mails)}
            cells = [caught_and_lost(SpamFilter(experts=one), mails, regime) for one in added]
            print(f"{corpus:14}{name:16}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def cost(make, mails):
    """CPU microseconds to predict and learn each mail, and the mistakes."""
    model, mistakes, start = make(), 0, time.process_time()
    for raw, y in mails:
        mistakes += (model.predict_proba_one(raw)[True] > 0.5) != y
        model.learn_one(raw, y)
    return f"{(time.process_time() - start) / len(mails) * 1e6:6,.0f} us {mistakes:5}"


def speed():
    """Each learner on a tenth of SpamAssassin's corpus, and on all of it."""
    mails = WORKLOADS["spamassassin"]()
    makers = {"MailFeatures() | Winnow()": own_winnow, "builtin": SpamFilter}
    makers |= {name: lambda name=name: SpamFilter(learner=name) for name in NAMED}
    makers["River's logistic"] = lambda: SpamFilter(learner=linear_model.LogisticRegression())
    for name, make in makers.items():
        cost(make, mails[::20])
        print(f"{name:28}{cost(make, mails[::10])}{cost(make, mails)}", flush=True)


def service():
    """Elapsed microseconds for each mail in an engine, scored and labelled 50 at a time."""
    mails = WORKLOADS["spamassassin"]()
    for name in "builtin", "winnow", "benchmarks.learners:own_winnow":
        for some in mails[::20], mails[::10], mails:
            with (
                tempfile.TemporaryDirectory() as folder,
                own_models(own_learner(name), Path(folder)) as models,
                embedded_engine(Path(folder), SettingsChange({"learner": name}), models) as engine,
            ):
                start, stream = time.perf_counter(), iter(some)
                while batch := list(islice(stream, 50)):
                    verdicts = engine.score([read_email(raw) for raw, _ in batch])
                    pairs = zip(batch, verdicts, strict=True)
                    engine.label([Feedback(y, delivery=one.delivery) for (_, y), one in pairs])
                each = (time.perf_counter() - start) / len(some) * 1e6
                print(f"{name:32}{len(some):6,} mails {each:7,.0f} us", flush=True)


if __name__ == "__main__":
    {one.__name__: one for one in (features, experts, speed, service, certified)}[sys.argv[1]]()
