import psycopg
import pytest

from support.program import NEXT_RELEASE

EXIT_DENIED = 77

PAYLOAD_COLUMNS = """
    SELECT attrelid::regclass::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relnamespace::regnamespace::text IN ('outbox', 'inbox')
      AND attname IN ('payload', 'payload_bytes', 'payload_base64', 'headers')
      AND has_column_privilege(%s, attrelid, attname, 'SELECT')"""


def equip(db, profile):
    role = db.new_role()
    db.sql("SELECT outbox.grant(%s, %s)", [role, profile])
    return role, db.connect(autocommit=True, user=role), {"OUTBOX_DATABASE_URL": db.postgres.url(db.name, role)}


def assert_denied(connection, *statements):
    for statement in statements:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(statement)


def test_public_gets_nothing(db):
    assert db.sql("""
        SELECT proname FROM pg_proc
        WHERE pronamespace::regnamespace::text IN ('outbox', 'inbox')
          AND has_function_privilege('public', oid, 'EXECUTE')
        UNION ALL SELECT relname FROM pg_class
        WHERE relnamespace::regnamespace::text IN ('outbox', 'inbox') AND relkind IN ('r', 'v')
          AND has_table_privilege('public', oid, 'SELECT, INSERT, UPDATE, DELETE')
        UNION ALL SELECT 'schema' WHERE has_schema_privilege('public', 'outbox', 'USAGE')""") == []


def test_an_application_enqueues_in_every_way_and_reads_no_payloads(db):
    role, application, _ = equip(db, "application")
    message_id = db.enqueue(on=application, headers={"a": 1}, idempotency_key="k", deliver_at="2999-01-01")
    application.execute("INSERT INTO outbox.event (exchange, routing_key, payload) VALUES ('', 'q', '1') "
                        "RETURNING id, message_id")
    with application.cursor().copy("COPY outbox.event (exchange, routing_key, payload_bytes) FROM STDIN") as copy:
        copy.write_row(["", "q", b"x"])
    assert application.execute("SELECT outbox.cancel(%s)", [message_id]).fetchone() == (True,)
    assert application.execute("SELECT count(*) FROM outbox.event_status").fetchone() == (3,)
    assert db.sql(PAYLOAD_COLUMNS, [role]) == []
    assert_denied(application, "DELETE FROM outbox.delivery", "SELECT outbox.pause()",
                  "SELECT outbox.review_show('{1}')",
                  "INSERT INTO outbox.event (exchange, routing_key, payload, size) VALUES ('', 'q', '1', 1)")


def test_a_monitor_sees_every_view_and_no_payloads_and_changes_nothing(db):
    role, monitor, env = equip(db, "monitor")
    db.enqueue()
    for view in ("attempt", "backlog", "blocked_keys", "event_status", "health", "relays", "review_summary",
                 "throughput"):
        monitor.execute(f"SELECT * FROM outbox.{view}")
    assert db.cli_json("status", env=env, expect=2)["totals"]["pending"] == 1
    db.cli("review", "list", "--routing-key", "#", env=env)
    db.cli("review", "groups", env=env)
    assert db.sql(PAYLOAD_COLUMNS, [role]) == []
    for command in (["review", "show", 1], ["review", "retry", 1], ["pause"], ["replay", "--all"]):
        assert "outbox.grant" in db.cli(*command, env=env, expect=EXIT_DENIED).stderr
    assert_denied(monitor, "SELECT outbox.enqueue('', 'q', '1')",
                  "SELECT * FROM outbox.fetch(0, '{0}', '{9}', 1, 1)",
                  f"SELECT outbox.grant('{role}', 'operator')")


def test_a_relay_and_an_operator_do_their_whole_jobs_and_not_each_others(stack):
    _, as_relay, relay_env = equip(stack, "relay")
    role, operator, env = equip(stack, "operator")
    relay = stack.relay(database_url=relay_env["OUTBOX_DATABASE_URL"], retry_delays="10ms", wait_for="listening")
    failed = stack.enqueue("nowhere", ordering_key="k")
    stack.enqueue(ordering_key="k")
    stack.wait_for_states(review=1, blocked=1)
    for command in (["pause"], ["review", "show", failed], ["review", "export"], ["review", "discard", failed],
                    ["review", "restore", failed], ["review", "edit", failed, "--set-routing-key", "q"],
                    ["review", "retry", failed], ["resume"], ["review", "log"]):
        stack.cli(*command, env=env)
    stack.wait_for_states(published=2)
    stack.cli("replay", "--all", "--yes", env=env)
    stack.wait_for_states(published=4)
    operator.execute("SELECT outbox.erase(ARRAY[%s])", [failed])

    assert stack.sql("SELECT DISTINCT db_user FROM outbox.audit") == [(role,)]
    assert "permission denied" not in relay.log()
    assert_denied(operator, "DELETE FROM outbox.audit", "UPDATE outbox.aside SET attempts = 0", "SELECT outbox.tidy()")
    assert_denied(as_relay, "SELECT outbox.review_discard('{1}')", "SELECT payload FROM outbox.history")


def test_a_relay_without_its_profile_says_so_and_exits(stack):
    _, _, env = equip(stack, "monitor")
    assert "permission denied" in stack.cli("run", env=env, expect=EXIT_DENIED).stderr


def test_an_upgrade_extends_grants_but_not_to_the_revoked(db):
    (kept, _, _), (revoked, _, _) = equip(db, "monitor"), equip(db, "monitor")
    db.sql("DROP VIEW outbox.backlog")  # so that the upgrade brings a new object
    db.sql("SELECT outbox.revoke(%s)", [revoked])
    db.cli("migrate", program=NEXT_RELEASE)
    assert [db.one("SELECT has_table_privilege(%s, 'outbox.backlog', 'SELECT')", [role])
            for role in (kept, revoked)] == [
        True, False]


@pytest.mark.parametrize("role, profile, complaint",
                         [("public", "monitor", "no role"), ("postgres", "boss", "no profile")])
def test_grant_refuses_an_unknown_role_or_profile(db, role, profile, complaint):
    with pytest.raises(psycopg.Error, match=complaint):
        db.sql("SELECT outbox.grant(%s, %s)", [role, profile])
