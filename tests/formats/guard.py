"""Pins what each versioned step gives for fixed lessons. Run it to store new checksums."""

import json
from pathlib import Path

import click
from xxhash import xxh3_128_hexdigest

from streamlearn.filter import VERSIONS, BuiltinScorer
from streamlearn.mail import read_mail
from streamlearn.mail.hashing import hash_features
from tests.formats.lessons import lessons, padded_lessons, samples

PINS = Path(__file__).with_name("versions.json")
REGENERATE = "python -m tests.formats.guard"
OUTPUTS = {
    "excerpt": "The same mail now gives other excerpts",
    "hashing": "The same excerpts now give other rows",
    "rule": "The same rows and labels now give other scores, votes or weights",
}


def checksums():
    """One for each step. The excerpts are made here, so a change of reading changes no other."""
    made = samples()
    outputs = {
        "excerpt": [read_mail(sample.raw).excerpt.hex() for sample in made],
        "hashing": [[part.tolist() for part in hash_features(one.excerpt)] for one in made],
        "rule": [_learn(lessons(made)), _learn(padded_lessons())],
    }
    return {
        step: xxh3_128_hexdigest(json.dumps(output).encode()) for step, output in outputs.items()
    }


def _learn(taught):
    """The aggregator is left out: it uses the system's `exp`, whose last bit varies."""
    scorer, outputs = BuiltinScorer(), []
    for excerpt, y, previous in taught:
        outputs += scorer.score([excerpt])
        if y is None and previous is None:
            outputs.append(scorer.learn_unlabelled([excerpt]))
        else:
            scorer.learn(excerpt, y, previous)
    return [*outputs, scorer.digest()]


def changed_steps(found):
    """The steps whose output is not the pinned one. Other rows give the rule other output too."""
    pins = json.loads(PINS.read_text())
    changed = {step: pin for step, pin in pins.items() if found[step] != pin["checksum"]}
    if "hashing" in changed:
        changed.pop("rule", None)
    return changed


def unversioned_change(step, checksum, pin):
    """What to tell the developer if a step's output has changed and its version has not."""
    if checksum != pin["checksum"] and getattr(VERSIONS, step) <= pin["version"]:
        return (
            f"{OUTPUTS[step]}. If that is meant, raise `{step}` to {pin['version'] + 1} in "
            f"streamlearn/models/versions.py, and run: {REGENERATE}"
        )
    return None


@click.command(help=__doc__)
@click.option("--same-versions", is_flag=True, help="The lessons changed, or nothing is released.")
def main(same_versions):
    found = checksums()
    if not same_versions:
        for step, pin in changed_steps(found).items():
            if complaint := unversioned_change(step, found[step], pin):
                raise click.ClickException(complaint)
    pins = {step: {"version": getattr(VERSIONS, step), "checksum": found[step]} for step in found}
    PINS.write_text(json.dumps(pins, indent=2) + "\n")


if __name__ == "__main__":
    main()
