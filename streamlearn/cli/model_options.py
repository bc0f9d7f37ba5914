"""The options that bring in other models: --learner, --expert and --shadow."""

import re
from typing import Any

import click

from streamlearn.cli.options import option, option_group
from streamlearn.errors import StreamlearnError

# The keys of `models.named.NAMED`, which is too slow to import for --help.
LEARNERS = (
    *("builtin", "perceptron", "winnow", "logistic", "gradient-descent", "ftrl"),
    *("hedge", "weighted-majority", "blocklist"),
)


def _learner(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    if given is None or given in LEARNERS or re.fullmatch(r"[\w.]+:[\w.]+", given, re.ASCII):
        return given
    raise click.BadParameter(f"{given!r} is not MODULE:ATTRIBUTE, or one of {', '.join(LEARNERS)}")


def own_learner(learner: str | None) -> dict[str, str]:
    """The learner's import path under the name of its vote, if it is the operator's own."""
    return {"learner": learner} if learner and learner not in LEARNERS else {}


def _added(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """By its name, where each model comes from: that same name, or an import path."""
    sources = {}
    for text in given:
        parts = re.fullmatch(r"([\w-]{1,40})=([\w.]+[:.][\w.]+)", text, re.ASCII)
        if not parts and text not in LEARNERS[1:]:
            named = ", ".join(LEARNERS[1:])
            raise click.BadParameter(f"{text!r} is not NAME=MODULE:ATTRIBUTE, or one of {named}")
        name, source = parts.groups() if parts else (text, text)
        if name in sources:
            raise click.BadParameter(f"two models are named {name}")
        sources[name] = source
    return sources


def _loaded(
    learner: str | None, experts: dict[str, str], shadows: dict[str, str]
) -> dict[str, Any]:
    """The arguments for a `SpamFilter` that has these models in this process."""
    from copy import deepcopy

    from streamlearn.models.adapter import Adapter, import_model

    def load(source: str) -> Any:
        if source in LEARNERS:
            return source
        try:
            return Adapter(deepcopy(import_model(source)), source)  # two may name one object
        except Exception as error:
            raise StreamlearnError(f"cannot load {source}: {error!r}") from error

    added = {
        role: {name: load(source) for name, source in sources.items()} or None
        for role, sources in (("experts", experts), ("shadows", shadows))
    }
    return {"learner": load(learner) if learner and learner != "builtin" else None, **added}


_ADDED: dict[str, Any] = {
    "multiple": True,
    "callback": _added,
    "metavar": "NAME",
}

learner_option = option(
    "--learner",
    callback=_learner,
    metavar="NAME",
    help=f"The model that gives the verdicts: {', '.join(LEARNERS)}, or MODULE:ATTRIBUTE for a "
    "River classifier of your own.",
)
MODEL_OPTIONS = [
    learner_option,
    option(
        "--expert",
        "experts",
        help="Add an expert: a named learner, or NAME=MODULE:ATTRIBUTE.",
        **_ADDED,
    ),
    option("--shadow", "shadows", help="Add a model that is measured, but has no say.", **_ADDED),
]

model_options = option_group("models", _loaded, *MODEL_OPTIONS)
