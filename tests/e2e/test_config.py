"""The settings as a user meets them. tests/unit has the parser's edge cases."""
import json
import re

import pytest

from support.program import ROOT, run

EXIT_USAGE, EXIT_CONFIG = 64, 78
EXAMPLE = ROOT / "config" / "outbox-relay.conf"
CLEAN = 'broker = { url = "amqp://é:secret@mq/"; };\n# é\nretry = {\n  delays = ["10s", "1m"];\n};\n# the end\n'


def shown(*args, **options):
    return json.loads(run("config", "show", "--json", *args, **options).stdout)


@pytest.mark.parametrize("saved", [
    b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").rstrip().encode(),
    CLEAN.replace("\n", "\r").encode(),
    CLEAN.replace("\n", "\r\n").encode("utf-16"),
], ids=["windows", "cr", "utf-16"])
def test_a_file_loads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean").write_text(CLEAN)
    (tmp_path / "saved").write_bytes(saved)
    assert shown("-c", tmp_path / "saved") == shown("-c", tmp_path / "clean") != shown()


def test_a_mistake_is_reported_with_its_file_line_and_nearest_name(tmp_path):
    file = tmp_path / "relay.conf"
    file.write_text("retry = {\n  max_atempts = 3;\n};\n")
    assert run("config", "check", "-c", file, expect=EXIT_CONFIG).stderr == (
        f"outbox-relay: {file}:2: retry.max_atempts: unknown setting; did you mean retry.max_attempts?\n")


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "huge").write_text("#" * 2**21)
    (tmp_path / "binary").write_bytes(b"a\0b")
    for name, cause in [("absent", "No such file"), (".", "Is a directory"), ("huge", "limit"),
                        ("binary", "not a text")]:
        complaint = run("config", "check", "-c", tmp_path / name, expect=EXIT_CONFIG).stderr
        assert str(tmp_path) in complaint and cause in complaint


@pytest.mark.parametrize("database", ["postgresql://app:hunter2@db/shop", "postgresql://db/shop?password=hunter2",
                                      "host=db password='hunter2' sslpassword=hunter2"])
def test_show_hides_secrets(database):
    env = {"OUTBOX_DATABASE_URL": database, "OUTBOX_BROKER_URL": "amqps://app:hunter2@mq/shop"}
    for output in (run("config", "show", env=env).stdout, json.dumps(shown(env=env))):
        assert "hunter2" not in output and "host=db" in output and "amqps://app:***@mq:5671/shop" in output


@pytest.mark.parametrize("name, url", [
    ("DATABASE", "postgresql://app:hun@ter2@db/shop"), ("DATABASE", "postgresql://app:hun/ter2@db/shop"),
    ("DATABASE", "postgresql://app:hun%ter2@db/shop"), ("DATABASE", "password=hun ter2"),
    ("BROKER", "amqp://app:hun@ter2@mq"), ("BROKER", "amqp://app:123/ter2@mq"), ("BROKER", "app:hunter2@mq"),
])
def test_a_broken_url_is_refused_without_being_quoted(name, url):
    complaint = run("config", "check", env={f"OUTBOX_{name}_URL": url}, expect=EXIT_CONFIG).stderr
    assert f"OUTBOX_{name}_URL" in complaint and "ter2" not in complaint


def test_a_variable_names_the_file_unless_the_option_does(tmp_path):
    (tmp_path / "usual").write_text(CLEAN)
    env = {"OUTBOX_CONFIG": str(tmp_path / "usual")}
    assert shown(env=env) == shown("-c", tmp_path / "usual") != shown("-c", EXAMPLE, env=env)


def test_a_database_that_was_never_named_is_not_a_riddle(tmp_path):
    assert "database.url is not set" in run("status", env={"PGHOST": str(tmp_path)}, expect=69).stderr


def test_run_asks_for_a_broker():
    assert "broker.url is not set" in run("run", expect=EXIT_CONFIG).stderr


def test_the_example_and_the_manual_have_every_setting_with_its_default(tmp_path):
    defaults = shown()
    manual = (ROOT / "docs" / "configuration.md").read_text()
    for group, members in defaults.items():
        for member, value in members.items():
            assert re.search(rf"^\s*(# )?{member} =", EXAMPLE.read_text(), re.M), member
            assert f"| `{group}.{member}` | " + (f"`{json.dumps(value)}`" if value else "") in manual

    example = shown("-c", EXAMPLE)
    for settings in (example, defaults):
        del settings["database"]["url"], settings["broker"]["url"]
    assert example == defaults


@pytest.mark.parametrize("args, complaint", [
    ([], "a command is missing"), (["migrat"], "did you mean 'migrate'?"), (["config", "shw"], "'config show'?"),
    (["run", "--print"], "'run' has no option --print"), (["run", "--nope"], "no option --nope"),
    (["run", "-c"], "-c needs a value"), (["run", "now"], "does not expect 'now'"),
])
def test_a_wrong_command_line_says_what_is_wrong(args, complaint):
    assert complaint in run(*args, expect=EXIT_USAGE).stderr


def test_every_command_and_group_has_help_with_examples():
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", run("--help").stdout, re.M)
    assert "config show" in commands
    for command in {"", *commands, *(command.split()[0] for command in commands)}:
        assert re.search(f"Examples:\n(.*\n)*.*outbox-relay {command}", run(*command.split(), "--help").stdout)
