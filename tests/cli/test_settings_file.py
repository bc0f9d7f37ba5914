import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("delay = 1.5", "'1.5' is not a valid integer"),
        ("delay = [1]", "not a valid integer"),
        ("delay = { a = 1 }", "not a valid integer"),
        ("dealy = 1", "unknown setting 'dealy'"),
        ("[run]\ndelay = 1", "unknown setting 'delay'"),
        ("yes = true", "unknown setting 'yes'"),  # consent to a rollback is never a default
        ("delay =", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(command, stored, text, cause):
    Path("settings.toml").write_text(text)
    assert command("evaluate", "index", "--config", "settings.toml").refused(cause)


def test_a_file_as_people_save_it(command, stored):
    text = 'spam = "spam"\r\nham = ["ham"]\r\n[evaluate]\r\njson = true\r\nrandom_delay = false\r\n'
    Path("settings.toml").write_text(text, encoding="utf-8-sig")
    from_file = command("evaluate", "--config", "settings.toml").out
    from_flags = command("evaluate", "--spam", "spam", "--ham", "ham", "--json").out
    assert json.loads(from_file)["mistakes"] == json.loads(from_flags)["mistakes"]
