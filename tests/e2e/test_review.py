import base64
import json
import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.program import BASE_ENV, PROGRAM
from support.wait import wait_until

EXIT_USAGE, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 64, 65, 130
HOSTILE = "\x1b]0;x\x07\x9b2J\r\n\u202e'; DROP TABLE x; --"


@pytest.fixture
def stuck(stack):
    """A stack whose relay sends each failure straight to review."""
    stack.relay(retry_max_attempts="1")
    return stack


def in_review(stack, routing_key="late", **options):
    return stack.wait_for_state(stack.enqueue(routing_key, **options), "review")


def fill_review(stack, count, **options):
    sent = stack.load(count, "'late'", **options)
    stack.wait_for_states(review=count)
    return sent


def ids_listed(stack, *args):
    return [row["id"] for row in stack.cli_json("review", "list", *args)]


def on_a_terminal(stack, *args, typed=""):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    code = subprocess.run([PROGRAM, *args], env={**BASE_ENV, **stack.env}, stdin=theirs, stdout=theirs,
                          stderr=theirs).returncode
    os.write(theirs, b"END")
    screen = b""
    while not screen.endswith(b"END"):
        screen += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return code, screen.decode()


def test_events_are_selected_by_every_filter(stuck):
    a, b, c = (in_review(stuck, "eu.order.paid", ordering_key=1), in_review(stuck, "eu.order(x)", message_id="7777"),
               in_review(stuck, "us.order.paid", exchange="missing"))
    stuck.sql("UPDATE outbox.aside SET review_since = '2020-06-01 12:00+00' WHERE id = %s", [a["id"]])
    for args, expected in [
        ([], [a, b, c]), (["--limit", 2], [a, b]), ([c["id"], a["message_id"]], [a, c]), (["--message-id", 7777], [b]),
        (["--exchange", ""], [a, b]), (["--routing-key", "*.order.paid"], [a, c]), (["--routing-key", "eu.#"], [a, b]),
        (["--routing-key", "#.order(x)"], [b]), (["--routing-key", "eu.order"], []), (["--ordering-key", 1], [a]),
        (["--cause", "no_exchange"], [c]), (["--source", "outbox", "--cause", "unroutable"], [a, b]),
        (["--since", "2h"], [b, c]), (["--older-than", "1h30m ago"], [a]), (["--since", "yesterday"], [b, c]),
        (["--until", "2020-06-02"], [a]), (["--until", "2020-06-01T13:59:59.5+02:00"], []),
        (["--until", "2020-06-01 12:01Z"], [a]),
    ]:
        assert ids_listed(stuck, *args) == [row["id"] for row in expected], args
    assert stuck.cli_json("review", "list", "--until", "2020-06-01 13:59", env={"TZ": "XXX-2"}) == []
    assert len(stuck.cli_json("review", "list", "--until", "2020-06-01 14:01", env={"TZ": "XXX-2"})) == 1


def test_a_filter_that_cannot_be_meant_is_an_error(db):
    for args, complaint in [(["--cause", "unroutible"], "did you mean 'unroutable'"),
                            (["--since", "soon"], "not a time"),
                            (["--since", "2020-02-30"], "out of range"), (["--limit", "0"], "above 0"),
                            (["--exchange", "a", "--exchange", "b"], "given twice")]:
        result = db.cli("review", "list", *args, expect=None)
        assert result.returncode in (EXIT_USAGE, EXIT_BAD_INPUT) and complaint in result.stderr


def test_groups_count_by_cause_and_destination(stuck):
    stuck.load(5, "'late'", exchange="CASE WHEN n < 3 THEN 'missing' ELSE '' END")
    stuck.wait_for_states(review=5)
    groups = stuck.cli_json("review", "groups")
    assert [(row["events"], row["cause"], row["exchange"]) for row in groups] == [
        (3, "unroutable", ""), (2, "no_exchange", "missing")]
    assert groups[0]["oldest_age"] >= groups[0]["newest_age"] > 0
    assert "no exchange 'missing'" in stuck.cli("review", "groups").stdout


def test_show_has_the_payload_the_attempts_and_what_is_blocked(stuck):
    event = in_review(stuck, payload='{"a":\n 1}', ordering_key="k", headers={"h": 1}, type="order.placed")
    behind = stuck.load(7, key="'k'")
    wait_until(lambda: stuck.one("SELECT count(*) FROM outbox.waiting") == 7)
    screen = stuck.cli("review", "show", event["id"]).stdout
    for part in (f"Event {event['id']}: review", '  {"a":\n   1}', "order.placed", '{"h": 1}', "NO_ROUTE",
                 "7 later events", behind[0]):
        assert part in screen
    assert stuck.cli_json("review", "show", behind[3])[0]["state"] == "blocked"
    assert "no such event" in stuck.cli("review", "show", 999, expect=EXIT_BAD_INPUT).stderr


def test_retry_releases_a_blocked_key_in_order_with_everything_unchanged(stuck):
    headers = {"n": 1, "f": 1.5, "nested": {"a": [True, None]}}
    event = in_review(stuck, "a", payload=b"\xff\0", exchange="late", ordering_key="k", headers=headers, priority=3)
    behind = stuck.load(50, key="'k'")
    stuck.wait_for_states(review=1, blocked=50)
    stuck.broker.queue("q", "late")
    assert stuck.cli("review", "retry", event["id"], "--reason", "bound now").stdout == "Retried 1 event.\n"
    messages = stuck.broker.take("q", 51)
    assert [message.id for message in messages] == [event["message_id"], *behind]
    assert messages[0].properties.headers.pop("x-ordering-key") == "k"
    assert (messages[0].body, messages[0].properties.headers, messages[0].properties.priority) == (
        b"\xff\0", headers, 3)
    (entry,) = stuck.cli_json("review", "log", event["id"])
    assert (entry["action"], entry["reason"], entry["db_user"]) == ("retry", "bound now", stuck.name)
    assert "@" in entry["actor"] and entry["at"]


def test_a_retry_gets_a_fresh_set_of_attempts(stack):
    stack.relay(retry_delays="10ms")
    event = in_review(stack)
    stack.cli("review", "retry", event["message_id"])
    wait_until(lambda: stack.one("SELECT attempts FROM outbox.review") == 4)


def test_discard_releases_the_key_and_can_be_undone(stuck):
    event = in_review(stuck, payload='"kept"', ordering_key="k")
    behind = stuck.load(20, key="'k'")
    stuck.wait_for_states(review=1, blocked=20)
    stuck.cli("review", "discard", event["id"])
    assert stuck.received_ids(20) == behind
    stuck.wait_for_states(discarded=1, published=20)

    stuck.broker.queue("late")
    stuck.cli("review", "restore", event["id"])
    assert stuck.status(event["message_id"])["last_error"] == event["last_error"]
    stuck.cli("review", "retry", event["id"])
    assert stuck.broker.take("late", 1)[0].body == b'"kept"'
    assert [entry["action"] for entry in stuck.cli_json("review", "log")] == ["discard", "restore", "retry"]


def test_an_event_parked_while_its_blocker_is_discarded_is_not_stranded(stuck):
    event = in_review(stuck, ordering_key="k")
    operator = stuck.connect()
    operator.execute("SELECT outbox.review_discard(ARRAY[%s])", [event["id"]])
    behind = stuck.enqueue(ordering_key="k")
    stuck.wait_for_state(stuck.enqueue(), "published")  # an open action holds up nothing else
    operator.commit()
    stuck.wait_for_state(behind, "published")


def test_two_operators_retrying_one_row_publish_it_once(stuck):
    event = in_review(stuck)
    stuck.broker.queue("late")
    first = stuck.connect()
    first.execute("SELECT outbox.review_retry(ARRAY[%s], actor => 'the first')", [event["id"]])
    with ThreadPoolExecutor() as pool:
        seconds = [pool.submit(stuck.cli, "review", "retry", *args, expect=EXIT_BAD_INPUT)
                   for args in ([event["id"]], ["--all", "--yes"])]
        wait_until(lambda: stuck.one("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' "
                                     "AND datname = current_database() AND application_name LIKE '%retry'") == 2)
        first.commit()
        told = [second.result() for second in seconds]
    told.append(stuck.cli("review", "retry", event["message_id"], expect=EXIT_BAD_INPUT))
    for result in told:
        assert "not in review; last action: retry by the first" in result.stdout and "Retried 0" in result.stdout
    stuck.wait_for_states(published=1)
    assert stuck.broker.depth("late") == 1


def test_an_action_refuses_a_snapshot_that_could_strand_an_event(db):
    operator = db.connect()
    operator.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    with pytest.raises(psycopg.Error, match="READ COMMITTED"):
        operator.execute("SELECT outbox.review_discard('{1}')")


def test_a_bulk_action_asks_first(stuck):
    fill_review(stuck, 3)
    assert "say which events" in stuck.cli("review", "discard", expect=EXIT_USAGE).stderr
    assert "add --yes" in stuck.cli("review", "discard", "--all", stdin="y\n", expect=EXIT_USAGE).stderr
    assert stuck.cli("review", "discard", "--all", "--dry-run").stdout == "Would discard 3 events.\n"
    code, screen = on_a_terminal(stuck, "review", "discard", "--all", typed="\n")
    assert code == EXIT_INTERRUPTED and "Really discard 3 events?" in screen
    assert stuck.states() == {"review": 3}

    code, screen = on_a_terminal(stuck, "review", "discard", "--all", "--limit", "2", typed="y\n")
    assert code == 0 and "2 of 2" in screen
    assert stuck.states() == {"review": 1, "discarded": 2}


def test_a_bulk_retry_publishes_each_event_once(stuck):
    sent = fill_review(stuck, 5000, key="n")
    stuck.broker.queue("late")
    assert stuck.cli_json("review", "retry", "--cause", "unroutable", "--yes") == {
        "action": "retry", "dry_run": False, "matched": 5000, "done": 5000, "skipped": []}
    stuck.wait_for_states(published=5000)
    assert sorted(stuck.received_ids(queue="late")) == sorted(sent)


def test_the_rate_paces_an_action_and_ctrl_c_leaves_it_consistent(stuck):
    fill_review(stuck, 1000)
    command = subprocess.Popen([PROGRAM, "review", "discard", "--all", "--yes", "--rate", "20", "--json"],
                               env={**BASE_ENV, **stuck.env}, stdout=subprocess.PIPE)
    wait_until(lambda: stuck.states().get("discarded", 0) >= 10)
    command.send_signal(signal.SIGINT)
    done = json.loads(command.communicate()[0])["done"]
    assert command.returncode == EXIT_INTERRUPTED
    assert stuck.states() == {"discarded": done, "review": 1000 - done}
    count, seconds = stuck.sql("SELECT count(*), extract(epoch FROM max(at) - min(at)) FROM outbox.audit")[0]
    assert count == done and seconds >= (done - 2) / 20 * 0.7


def test_edit_changes_what_is_given_and_keeps_the_original(stuck, tmp_path):
    event = in_review(stuck, payload='{"v": 1}', headers={"old": 1})
    (tmp_path / "new.json").write_bytes(b'\xef\xbb\xbf{"v": 2}\r\n')
    stuck.cli("review", "edit", event["id"], "--set-routing-key", "q", "--set-headers", '{"new": 2}')
    stuck.cli("review", "edit", event["id"], "--payload-file", tmp_path / "new.json")
    stuck.cli("review", "retry", event["id"])
    (message,) = stuck.broker.take("q", 1)
    assert (message.id, message.body, message.properties.headers) == (event["message_id"], b'{"v": 2}', {"new": 2})
    first, _ = stuck.cli_json("review", "show", event["id"])[0]["originals"]
    assert (first["routing_key"], first["headers"], first["payload"]) == ("late", {"old": 1}, '{"v": 1}')


def test_an_edit_passes_the_same_checks_as_enqueue(stuck):
    event = in_review(stuck)
    for args, complaint in [(["--set-routing-key", "x" * 256], "the limit is 255"), (["--set-payload", "{"], "json"),
                            (["--set-headers", '{"CC": 1}'], "array of strings")]:
        assert complaint in stuck.cli("review", "edit", event["id"], *args, expect=EXIT_BAD_INPUT).stderr
    assert stuck.sql("SELECT (SELECT count(*) FROM outbox.original), (SELECT count(*) FROM outbox.audit)") == [(0, 0)]


def test_edit_mends_a_whole_group_and_takes_raw_bytes(stuck, tmp_path):
    fill_review(stuck, 3)
    (tmp_path / "raw").write_bytes(b"\r\n\0")
    stuck.cli("review", "edit", "--routing-key", "late", "--set-routing-key", "q", "--bytes-file", tmp_path / "raw",
              "-y")
    stuck.cli("review", "retry", "--all", "-y")
    assert [message.body for message in stuck.broker.take("q", 3)] == [b"\r\n\0"] * 3


@pytest.mark.parametrize("payload, script, body", [
    ('{"v":\r\n1} ', "s/late/q/", b'{"v":\r\n1} '),
    ('{"v": 1}', "s/late/q/; s/1}$/2}/; s/$/\\r/", b'{"v": 2}'),
    (b"\0\1", "s/late/q/; s/AAE=/AAI=/", b"\0\2"),
])
def test_edit_in_an_editor_touches_only_what_was_changed(stuck, tmp_path, payload, script, body):
    event = in_review(stuck, payload=payload, headers='{"exact": 0.12345678901234567890}')
    stuck.cli("review", "edit", event["id"], env={"EDITOR": f"sed -i '{script}'", "TMPDIR": str(tmp_path)})
    assert stuck.one("SELECT headers::text FROM outbox.review") == '{"exact": 0.12345678901234567890}'
    stuck.cli("review", "retry", event["id"])
    assert stuck.broker.take("q", 1)[0].body == body
    assert not list(tmp_path.iterdir())


def test_a_refused_edit_keeps_the_operators_work(stuck, tmp_path):
    event = in_review(stuck, payload="[1]")
    env = {"TMPDIR": str(tmp_path)}
    stuck.cli("review", "edit", event["id"], env={**env, "EDITOR": "true"}, expect=EXIT_INTERRUPTED)
    complaint = stuck.cli("review", "edit", event["id"], env={**env, "EDITOR": "sed -i s/1]/2/"}, expect=EXIT_BAD_INPUT)
    (kept,) = tmp_path.iterdir()
    assert str(kept) in complaint.stderr and "[2" in kept.read_text()


def test_export_loses_nothing(stuck):
    text, raw = '{"b": 1,\n "b": 1.10, "nul": "\\u0000"}', os.urandom(300)
    in_review(stuck, payload=text, headers='{"big": 9223372036854775807, "exact": 0.12345678901234567890}')
    in_review(stuck, payload=raw, correlation_id=HOSTILE)
    first, second = (json.loads(line, parse_float=str)
                     for line in stuck.cli("review", "export").stdout.split("\n")[:-1])
    assert (first["payload"], first["headers"]) == (text, {"big": 2**63 - 1, "exact": "0.12345678901234567890"})
    assert (base64.b64decode(second["payload_base64"]), second["correlation_id"]) == (raw, HOSTILE)
    assert first["failures"][0]["cause"] == first["cause"] == "unroutable"
    stored = {row[0] for row in stuck.sql("SELECT attname::text FROM pg_attribute "
                                          "WHERE attrelid = 'outbox.review'::regclass AND attnum > 0")}
    assert stored - set(first) == {"payload_bytes", "properties", "size", "excused_attempts"}


def test_users_text_cannot_reach_the_terminal_as_commands(stuck):
    event = in_review(stuck, HOSTILE, payload=json.dumps(HOSTILE, ensure_ascii=False), ordering_key=HOSTILE,
                      message_id=HOSTILE, headers={HOSTILE: HOSTILE})
    stuck.enqueue(ordering_key=HOSTILE)
    stuck.cli("review", "edit", event["id"], "--set-exchange", HOSTILE, "--reason", HOSTILE)
    stuck.cli("pause", HOSTILE, "--reason", HOSTILE)
    for command in (["review", "list"], ["review", "groups"], ["review", "show", HOSTILE], ["review", "log"],
                    ["review", "export"], ["status"], ["doctor"], ["pause", HOSTILE], ["review", "restore", HOSTILE]):
        for form in ([], ["--json"]):
            result = stuck.cli(*command, *form, expect=None)
            assert "DROP TABLE" in result.stdout and not set(result.stdout + result.stderr) & set("\x1b\x07\x9b\u202e")
            assert not form or json.loads(result.stdout)


def test_colour_is_only_for_a_terminal(stuck):
    assert "\x1b[" in on_a_terminal(stuck, "status")[1]
    stuck.env["NO_COLOR"] = "1"
    assert "\x1b[" not in on_a_terminal(stuck, "status")[1]
