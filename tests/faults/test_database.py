"""PostgreSQL stops, crashes, fails over or falls silent, under traffic."""
import time

import pytest

from support.proxy import Proxy
from support.servers import Postgres
from support.stack import Stack
from support.traffic import Traffic
from support.wait import wait_until

BELL = """SELECT a.client_port FROM pg_locks l JOIN pg_stat_activity a USING (pid)
          WHERE a.datname = current_database() AND a.application_name = 'outbox-relay bell'
            AND l.locktype = 'advisory' AND l.mode = 'ExclusiveLock'"""


@pytest.fixture
def fragile(rabbitmq):
    """A stack on a server of its own, which leaves asynchronous commits unwritten for as long as it can."""
    with Postgres({"wal_writer_delay": "10s"}) as postgres, Stack(postgres, rabbitmq) as stack:
        yield stack


@pytest.mark.parametrize("mode", ["fast", "immediate"], ids=["restart", "crash"])
def test_a_restart_or_crash_loses_nothing_and_charges_nobody(fragile, mode):
    fragile.relay()
    fragile.relay(wait_for="standing_by")
    with Traffic(fragile) as traffic:
        for _ in range(3):
            traffic.wait_for_progress()
            fragile.postgres.stop(mode)
            fragile.postgres.start()
        traffic.wait_for_progress()
        traffic.audit(interruptions=3)


def test_a_crash_erases_nothing_that_was_published_although_commits_are_asynchronous(fragile):
    fragile.sql(f"ALTER DATABASE {fragile.name} SET synchronous_commit = off")
    fragile.relay()
    with Traffic(fragile) as traffic:
        for _ in range(3):
            traffic.wait_for_progress()
            fragile.postgres.stop("immediate")
            fragile.postgres.start()
        traffic.audit(interruptions=3)
    fragile.reconnect()
    assert set(traffic.arrivals) == {row[0] for row in fragile.sql("SELECT message_id FROM outbox.history")}


def test_an_event_is_on_disk_before_it_is_visible(fragile):
    fragile.sql("CREATE TABLE note (text text)")
    fragile.sql("SET synchronous_commit = off")
    message_id = fragile.enqueue()
    fragile.sql("INSERT INTO note VALUES ('committed later, without an event')")
    fragile.postgres.stop("immediate")
    fragile.postgres.start()
    fragile.reconnect()
    assert fragile.sql("SELECT * FROM note") == [], "the crash should have erased an asynchronous commit"
    assert fragile.status(message_id)["state"] == "pending"


def test_relays_follow_the_promotion_of_a_standby(rabbitmq):
    with Postgres() as primary, Postgres(standby_of=primary) as standby, Stack(primary, rabbitmq) as stack:
        primary.configure(synchronous_standby_names="*")
        wait_until(lambda: primary.ask("SELECT bool_or(sync_state = 'sync') FROM pg_stat_replication"), "the standby")
        # The standby comes first, and the relay's URL does not say to pass it over.
        url = f"postgresql://{stack.name}@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/{stack.name}"
        stack.relay(database_url=url)
        stack.relay(database_url=url, wait_for="standing_by")
        with Traffic(stack, url=f"{url}?target_session_attrs=read-write") as traffic:
            traffic.wait_for_progress()
            primary.stop("immediate")
            standby.promote()
            stack.move_to(standby)
            traffic.wait_for_progress()
            traffic.audit(interruptions=1)
        wait_until(lambda: stack.sql("SELECT role FROM outbox.relays ORDER BY 1") == [("leader",), ("standby",)])


def test_a_server_gone_read_only_is_an_outage_that_ends_by_itself(fragile):
    relay = fragile.relay()
    with Traffic(fragile) as traffic:
        traffic.wait_for_progress()
        fragile.postgres.configure(default_transaction_read_only="on")
        assert "read-only" in relay.wait_for("database_error", 2)["reason"]
        fragile.postgres.configure(default_transaction_read_only="off")
        traffic.wait_for_progress()
        traffic.audit(interruptions=1)


def test_a_silent_link_is_given_up_and_replaced(stack):
    with Proxy(stack.postgres.port) as proxy, Traffic(stack) as traffic:
        relay = stack.relay(database_url=proxy.url(stack.env["OUTBOX_DATABASE_URL"]), database_timeout="2s")
        traffic.wait_for_progress()
        proxy.silence()
        assert "did not answer" in relay.wait_for("database_error")["reason"]
        traffic.wait_for_commits()
        proxy.restore()
        traffic.wait_for_progress(timeout=20)
        traffic.audit(interruptions=1)
        relay.stop()


def test_a_silent_listen_connection_is_noticed_and_replaced(stack):
    with Proxy(stack.postgres.port) as proxy:
        relay = stack.relay(database_url=proxy.url(stack.env["OUTBOX_DATABASE_URL"]), wait_for="listening")
        port = wait_until(lambda: stack.one(BELL), "the bell to be armed")
        (link,) = [link for link in proxy.links if link.server_side_port == port]
        link.silence()
        silenced_at = time.monotonic()
        message_id = stack.enqueue()
        assert stack.received_ids(1) == [message_id]
        assert time.monotonic() - silenced_at < 5

        assert "did not answer" in relay.wait_for("polling")["reason"]
        wait_until(lambda: stack.one(BELL) not in (None, port), "a new bell to be armed")
        assert time.monotonic() - silenced_at < 12
        with Traffic(stack) as traffic:
            traffic.wait_for_progress()
            traffic.audit(interruptions=0)
        assert not relay.logged("publishing_interrupted")
        relay.stop()


def test_prepared_transactions_work_and_are_published_when_they_commit(rabbitmq):
    with Postgres({"max_prepared_transactions": "10"}) as postgres, Stack(postgres, rabbitmq) as stack:
        def prepare(name):
            stack.sql("BEGIN")
            message_id = stack.enqueue()
            stack.sql(f"PREPARE TRANSACTION '{name}'")
            return message_id

        def commit_late(name, message_id):
            assert stack.sql("SELECT state FROM outbox.event_status WHERE message_id = %s", [message_id]) == []
            stack.sql(f"COMMIT PREPARED '{name}'")
            committed_at = time.monotonic()
            stack.wait_for_state(message_id, "published")
            assert time.monotonic() - committed_at < 2

        relay = stack.relay()
        assert "max_prepared_transactions" in relay.wait_for("polling")["reason"]
        late, after_restart = prepare("late"), prepare("after restart")
        prepare("undone")
        stack.broker.queue("traffic")
        with Traffic(stack, routing_keys=["traffic"]) as traffic:
            traffic.wait_for_progress(300)
            commit_late("late", late)
            postgres.restart()
            stack.reconnect()
            traffic.wait_for_progress(300)
            commit_late("after restart", after_restart)
            stack.sql("ROLLBACK PREPARED 'undone'")
            traffic.audit(interruptions=1)
        assert stack.received_ids() == [late, after_restart]
        assert not relay.logged("event_found_behind_cursor")
