"""The views, status and doctor."""
import json
import shlex
import subprocess
from datetime import timedelta

from support.program import BASE_ENV, PROGRAM
from support.wait import wait_until

OK, WARNING, CRITICAL, UNAVAILABLE = 0, 1, 2, 69


def findings(stack, **env):
    result = stack.cli("doctor", "--json", env=env, expect=None)
    return {check["check"]: check for check in json.loads(result.stdout)["checks"] if check["level"] != "ok"}


def finding(stack, name, **env):
    return wait_until(lambda: findings(stack, **env).get(name), f"doctor to find {name}")


def follow_advice(stack, command):
    program, *args = shlex.split(command)
    if program == "psql":
        stack.as_superuser(args[1])
    else:
        stack.cli(*args, *(["--yes"] if "retry" in args else []))


def test_the_views_agree_on_a_mixed_backlog(stack):
    stack.relay('retry = { delays = ["1h"]; overrides = ({ routing_key = "fatal"; max_attempts = 1; }); };')
    fatal, flaky = stack.enqueue("fatal", ordering_key="a"), stack.enqueue("flaky", ordering_key="b")
    stack.load(5, key="CASE WHEN n < 3 THEN 'a' ELSE 'b' END")
    stack.load(4)
    stack.enqueue(deliver_at="2999-01-01")
    stack.enqueue(expires_at="2001-01-01")
    stack.wait_for_states(review=1, retrying=1, blocked=5, published=4, scheduled=1, expired=1)

    assert set(stack.sql("SELECT routing_key, state, events, oldest_due_age > '0' FROM outbox.backlog")) == {
        ("fatal", "review", 1, True), ("flaky", "retrying", 1, True), ("q", "blocked", 5, True),
        ("q", "scheduled", 1, None)}
    assert stack.sql("SELECT ordering_key, blocked_events, message_id, state, blocked_since < now() "
                     "FROM outbox.blocked_keys ORDER BY 1") == [
                         ("a", 2, fatal, "review", True), ("b", 3, flaky, "retrying", True)]
    assert stack.sql("SELECT cause, routing_key, events FROM outbox.review_summary") == [("unroutable", "fatal", 1)]
    assert stack.sql("SELECT sum(published), sum(expired), sum(failed_attempts) FROM outbox.throughput") == [(4, 1, 2)]
    wait_until(lambda: stack.sql("SELECT pending, scheduled, retrying, behind_key, review, exact, lag "
                                 "FROM outbox.totals()") == [(0, 1, 1, 5, 1, True, timedelta(0))])
    assert stack.sql("SELECT \"check\", level, value FROM outbox.health WHERE level <> 'ok'") == [
        ("retrying", "warning", 1), ("review", "warning", 1), ("blocked_keys", "critical", 5)]


def test_delay_counts_from_when_an_event_was_due(stack):
    for message_id in stack.load(2):
        stack.tamper(message_id, "enqueued_at = now() - interval '5h', deliver_at = now() - id * interval '1h'")
    assert stack.one("SELECT level FROM outbox.health WHERE \"check\" = 'lag'") == "critical"
    stack.relay()
    stack.wait_for_states(published=2)
    mean, worst = stack.sql("SELECT sum(mean_delay * published) / 2, max(max_delay) FROM outbox.throughput")[0]
    assert (mean // timedelta(minutes=10), worst // timedelta(minutes=10)) == (9, 12)


def test_totals_of_a_large_backlog_are_estimated(db):
    db.load(60_000, pad=200)
    totals = db.cli_json("status", expect=CRITICAL)["totals"]
    assert not totals["exact"] and 50_000 < totals["pending"] < 70_000


def test_every_view_and_table_has_a_comment(db):
    assert db.sql("SELECT relname FROM pg_class WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v') "
                  "AND obj_description(oid, 'pg_class') IS NULL") == []


def test_relays_shows_roles_and_notices_a_death(stack):
    def relays():
        return stack.sql("SELECT role, broker_state FROM outbox.relays WHERE version <> '' ORDER BY name")

    first, second = stack.relay(), stack.relay(wait_for="standing_by")
    wait_until(lambda: relays() == [("leader", "connected"), ("standby", "connected")])
    first.kill()
    wait_until(lambda: relays() == [("gone", "connected"), ("leader", "connected")])
    second.stop()
    assert relays() == [("gone", "connected")]


def test_the_exit_code_of_status_follows_the_worst_check(stack):
    assert "no relay is running" in stack.cli("status", expect=CRITICAL).stdout
    stack.relay(retry_max_attempts="1")
    stack.load(10)
    stack.wait_for_states(published=10)
    screen = stack.cli("status", expect=OK).stdout
    assert "leader" in screen and "▁▁▁" in screen and "█" in screen and len(screen.splitlines()) <= 24
    stack.wait_for_state(stack.enqueue("nowhere"), "review")
    assert stack.cli_json("status", expect=WARNING)["level"] == "warning"
    stack.cli("status", env={"OUTBOX_DATABASE_URL": "postgresql://127.0.0.1:1"}, expect=UNAVAILABLE)


def test_watch_refreshes_and_outlasts_a_lost_connection(db):
    with subprocess.Popen([PROGRAM, "status", "--watch", "--interval", "100ms", "--json"], env={**BASE_ENV, **db.env},
                          stdout=subprocess.PIPE) as watcher:
        try:
            screens = map(json.loads, watcher.stdout)
            assert next(screens)["totals"]["pending"] == 0
            db.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                   "WHERE application_name = 'outbox-relay status' AND datname = current_database()")
            assert any("error" in screen for screen in screens)
            db.enqueue()
            assert any(screen.get("totals", {}).get("pending") == 1 for screen in screens)
        finally:
            watcher.kill()


def test_doctor_finds_nothing_when_all_is_well(stack):
    assert finding(stack, "relay")["command"] == "outbox-relay run"
    stack.relay()
    assert stack.cli("doctor").stdout.startswith("Nothing is wrong")


def test_doctor_examines_what_it_can_without_a_database_or_a_schema(empty_db):
    assert finding(empty_db, "schema")["command"] == "outbox-relay migrate"
    found = findings(empty_db, OUTBOX_DATABASE_URL="postgresql://127.0.0.1:1", OUTBOX_BROKER_URL="amqp://127.0.0.1:1")
    assert "PostgreSQL is up" in found["database"]["advice"] and "RabbitMQ is up" in found["broker_login"]["advice"]
    empty_db.cli("doctor", expect=CRITICAL)


def test_doctor_finds_wrong_credentials_its_own_and_the_relays(stack):
    wrong = stack.rabbitmq.url(stack.name, password="hunter2")
    stack.relay(broker_url=wrong)
    for check in (finding(stack, "broker"), finding(stack, "broker_login", OUTBOX_BROKER_URL=wrong)):
        assert "ACCESS_REFUSED" in check["detail"] and "user and password" in check["advice"]
        assert "hunter2" not in str(check)


def test_doctor_finds_an_alarm(stack):
    stack.relay()
    with stack.alarm():
        stack.enqueue()
        assert "in alarm" in (detail := finding(stack, "broker")["detail"]) and "memory" in detail
    wait_until(lambda: findings(stack) == {})


def test_doctors_commands_mend_a_pause_a_missing_exchange_and_a_blocked_key(stack):
    name = "it's $late"
    stack.relay(retry_max_attempts="1")
    stack.cli("pause", name)
    stack.enqueue(exchange=name)
    follow_advice(stack, finding(stack, "paused")["command"])
    stack.wait_for_states(review=1)
    assert f"name={name}" in shlex.split(finding(stack, "exchange")["command"])
    stack.broker.queue("q", name)
    follow_advice(stack, finding(stack, "exchange")["command"])

    stack.enqueue("unbound", ordering_key="k")
    stack.enqueue(ordering_key="k")
    command = finding(stack, "blocked_keys")["command"]
    stack.broker.queue("unbound")
    follow_advice(stack, command)
    stack.wait_for_states(published=3)
    assert findings(stack) == {}


def test_doctor_names_another_roles_old_transaction_by_pid(db):
    old = db.connect(user=db.new_role())
    old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    assert "vacuum" not in findings(db)
    db.sql("INSERT INTO outbox.traffic (minute) VALUES (now() - interval '1h')")  # as if an hour had passed since
    check = finding(db, "vacuum")
    assert f"pid {old.info.backend_pid} " in check["detail"] and "59m" in check["detail"]
    assert f"pg_terminate_backend({old.info.backend_pid})" in check["command"]


def test_doctor_finds_a_table_that_has_grown_large(db):
    path = f"{db.postgres.directory}/data/" + db.one("SELECT pg_relation_filepath('outbox.delivery')")
    for segment in ("", ".1", ".2"):  # sparse, and to PostgreSQL full of empty pages
        with open(path + segment, "ab") as file:
            file.truncate(2**30)
    assert "outbox.delivery takes 3072 MB" in finding(db, "table_size")["detail"]


def test_doctor_finds_missing_grants_its_own_and_other_roles(db):
    application, stranger = db.new_role(), db.new_role()
    db.sql("SELECT outbox.grant(%s, 'application')", [application])
    db.sql(f"REVOKE EXECUTE ON FUNCTION outbox.enqueue_bytes FROM {application}")
    as_stranger = {"OUTBOX_DATABASE_URL": db.postgres.url(db.name, stranger)}
    follow_advice(db, finding(db, "grants", **as_stranger)["command"])
    check = finding(db, "grants", **as_stranger)
    assert application in check["detail"] and "enqueue_bytes" in check["detail"]
    follow_advice(db, check["command"])
    assert "grants" not in findings(db)
