"""The database moves to another cluster, with events in every table."""
import datetime
from types import SimpleNamespace

import pytest

from support.servers import Postgres
from support.traffic import Traffic
from support.wait import wait_until

TABLES = ["event", "waiting", "review", "history", "original", "audit", "hold", "idempotency_key", "grantee"]
IN_AN_HOUR = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)


@pytest.fixture
def other_cluster():
    with Postgres() as server:
        yield server


def fill_every_table(stack):
    """Leaves no relay running. The key "stuck" has one event in review, one in waiting and one not yet read."""
    stack.broker.queue("held", exchange="paused")
    stack.cli("pause", "--exchange", "paused")
    relay = stack.relay(retry_max_attempts="1")
    old = SimpleNamespace(published=stack.load(20), once=stack.enqueue(idempotency_key="once"))
    old.stuck = [stack.enqueue("nowhere", ordering_key="stuck"), stack.enqueue(ordering_key="stuck")]
    old.held = stack.enqueue(exchange="paused")
    old.scheduled = stack.enqueue(deliver_at=IN_AN_HOUR)
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.waiting") == 3, "events to be set aside")
    stack.wait_for_states(published=21, review=1, blocked=1, pending=1, scheduled=1)
    relay.kill()
    stack.cli("review", "edit", stack.status(old.stuck[0])["id"], "--set-routing-key", "elsewhere")
    old.stuck.append(stack.enqueue(ordering_key="stuck"))
    old.pending = stack.load(5)
    assert stack.received_ids() == [*old.published, old.once]
    return old


def copy_to(target, stack, sequences=True):
    source = stack.postgres
    roles = source.client("pg_dumpall", "--roles-only", f"--dbname={source.url()}")
    dump = source.client("pg_dump", "--create", source.url(stack.name))
    if not sequences:
        dump = "".join(line for line in dump.splitlines(True) if not line.startswith("SELECT pg_catalog.setval"))
    script = roles.replace("CREATE ROLE postgres;", "") + dump
    target.client("psql", "--set=ON_ERROR_STOP=1", target.url(), stdin=script)
    stack.move_to(target)


def release_stuck_key(stack, message_id):
    head = stack.status(message_id)["id"]
    stack.cli("review", "edit", head, "--set-routing-key", "q")
    stack.cli("review", "retry", head)


def test_a_restored_dump_carries_on_where_the_original_stopped(other_cluster, stack):
    roles = {profile: stack.new_role() for profile in ("application", "relay")}
    for profile, role in roles.items():
        stack.sql("SELECT outbox.grant(%s, %s)", [role, profile])
    old = fill_every_table(stack)
    contents = {table: stack.sql(f"SELECT t::text FROM outbox.{table} t ORDER BY 1") for table in TABLES}
    assert all(contents.values())

    copy_to(other_cluster, stack)
    assert {table: stack.sql(f"SELECT t::text FROM outbox.{table} t ORDER BY 1") for table in TABLES} == contents
    assert "up to date" in stack.cli("migrate").stdout
    assert stack.sql("SELECT * FROM outbox.missing_grants") == []
    assert not stack.one("SELECT bool_or(has_function_privilege('public', oid, 'EXECUTE')) FROM pg_proc "
                         "WHERE pronamespace = 'outbox'::regnamespace")

    stack.relay(database_url=other_cluster.url(stack.name, roles["relay"]))
    assert stack.received_ids(5) == old.pending
    assert stack.enqueue(idempotency_key="once") == old.once
    release_stuck_key(stack, old.stuck[0])
    assert stack.received_ids(3) == old.stuck
    stack.cli("resume", "--exchange", "paused")
    assert stack.received_ids(1, "held") == [old.held]
    assert stack.status(old.scheduled)["state"] == "scheduled"
    with Traffic(stack) as traffic:
        traffic.wait_for_progress()
        traffic.audit(interruptions=0)
    stack.wait_for_state(stack.enqueue(on=stack.connect(autocommit=True, user=roles["application"])), "published")


def test_a_copy_without_its_sequences_keeps_order_and_collides_with_nothing(other_cluster, stack):
    """Logical replication copies rows and leaves sequences at their start."""
    old = fill_every_table(stack)
    copy_to(other_cluster, stack, sequences=False)

    # The application is switched over before the relay, and would get as far as the ids in review and waiting.
    early = [stack.enqueue(ordering_key="stuck") for _ in range(23)]
    writer = stack.connect()
    early.append(stack.enqueue(ordering_key="stuck", on=writer))
    relay = stack.relay()
    writer.commit()

    assert stack.received_ids(5) == old.pending
    late = [stack.enqueue(ordering_key="stuck") for _ in range(10)]
    assert stack.one("SELECT count(*) = count(DISTINCT id) FROM outbox.event_status")
    stack.cli("pause", "--exchange", "another")
    release_stuck_key(stack, old.stuck[0])
    assert stack.received_ids(37) == old.stuck + early + late
    assert not relay.logged("event_found_behind_cursor")


def test_a_sequence_behind_only_history_is_advanced_too(stack):
    """The ids that it would issue again pass that of the event in review."""
    relay = stack.relay(retry_max_attempts="1")
    stack.load(2)
    head = stack.enqueue("nowhere", ordering_key="stuck")
    stack.wait_for_states(published=2, review=1)
    stack.load(100)
    stack.wait_for_states(published=102, review=1)
    relay.stop()
    stack.received_ids()

    stack.sql("ALTER SEQUENCE outbox.event_id_seq RESTART")
    scheduled = stack.enqueue(deliver_at=IN_AN_HOUR)
    behind = stack.load(5, key="'stuck'")
    stack.relay()
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.waiting") == 6, "the key's events to be set aside")
    assert stack.status(scheduled)["id"] > 103 and stack.received_ids() == []
    release_stuck_key(stack, head)
    assert stack.received_ids(6) == [head, *behind]
