"""Large tables, with statistics that say otherwise."""
import pytest

from support.traffic import Traffic
from support.wait import wait_until

ROWS = 200_000
# A scan reads over 4,000 pages of messages, and 2,000 of deliveries.
FEW_PAGES = 500


def pages_read(db, query):
    """By the whole statement, the functions that it calls included. The first run warms the catalog caches."""
    for _ in range(2):
        with db.connection.transaction(force_rollback=True):
            plan = db.one(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}")[0]["Plan"]
    return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


def fill(db, rows):
    """Messages, and a delivery for each. Enqueuing them would only make this slow."""
    db.as_superuser(f"""
        WITH stored AS (
            INSERT INTO outbox.message (id, enqueued_at, size, slot, message_id, exchange, routing_key, ordering_key,
                                        payload)
            SELECT outbox.next_id(), clock_timestamp(), 100, 0, 'event-' || n, '', 'q', mod(n, 5000),
                   to_json(repeat('x', 98))
            FROM generate_series(1, {rows}) n RETURNING *)
        INSERT INTO outbox.delivery (id, enqueued_at, size, slot, exchange, routing_key, ordering_key)
        SELECT id, enqueued_at, size, slot, exchange, routing_key, ordering_key FROM stored""")


def settle_all(db, at):
    db.sql(f"""
        WITH settled AS (DELETE FROM outbox.delivery RETURNING *)
        INSERT INTO outbox.receipt
        SELECT {at}, min(id), outbox.block_of(id), min(enqueued_at), max(enqueued_at), 1, 0, 'default', 'published',
               'relay', NULL, array_agg(id)
        FROM settled GROUP BY 3""")


@pytest.mark.parametrize("analyzed_at", [0, 10], ids=["analyzed empty", "analyzed with ten rows"])
def test_reading_a_backlog_touches_few_pages_whatever_the_statistics_say(db, analyzed_at):
    db.sql("ALTER TABLE outbox.delivery SET (autovacuum_enabled = off); "
           "ALTER TABLE outbox.message_0 SET (autovacuum_enabled = off)")
    db.load(analyzed_at)
    db.sql("VACUUM ANALYZE outbox.message, outbox.delivery, outbox.aside, outbox.scheduled, outbox.receipt")
    epoch = "(SELECT last_value FROM outbox.epoch)"
    db.sql("SELECT outbox.mend_sequences(), outbox.new_epoch()")
    middle = f"ARRAY(SELECT generate_series({ROWS // 2}, {ROWS // 2 + 9})::bigint)"
    stamps = f"ARRAY(SELECT enqueued_at FROM outbox.delivery WHERE id = ANY ({middle}) ORDER BY id)"
    listed = f"{epoch}, {middle}, {stamps}"
    texts = "array_fill('nacked'::text, '{10}')"
    statements = [
        f"SELECT * FROM outbox.fetch({epoch}, '{{0}}', '{{9223372036854775807}}', 100, 4000000)",
        f"SELECT * FROM outbox.fetch({epoch}, '{{5, {ROWS // 2}}}', '{{7, 9223372036854775807}}', 1000, 10000)",
        "SELECT outbox.ids_between(0, 1000000000, 1000)",
        "SELECT * FROM outbox.outlook()",
        "SELECT outbox.lines_ahead('{1, 2, 3}')",
        f"SELECT outbox.settle({epoch}, {middle}, {middle}, 'infinity', 'published', 'relay', now(), now())",
        f"SELECT outbox.park({listed})",
        f"SELECT outbox.fail({listed}, {texts}, {texts}, '{{5}}', 'relay')",
        "SELECT outbox.mend_sequences()",
        f"SELECT outbox.release({epoch}, '{{}}', 1000, 4000000, 'relay')",
        "SELECT * FROM outbox.event_status WHERE message_id = 'event-77777'",
    ]
    # A relay's session makes its plans while the table is small, and keeps them.
    for statement in statements:
        pages_read(db, statement)
    fill(db, ROWS)
    table_pages = db.one("SELECT pg_relation_size('outbox.delivery') / 8192")
    assert table_pages > 4 * FEW_PAGES

    assert {s: pages for s in statements if (pages := pages_read(db, s)) > FEW_PAGES} == {}
    assert pages_read(db, "SELECT outbox.status()") < table_pages
    assert db.cli_json("status", expect=None)["totals"]["pending"] == pytest.approx(ROWS, rel=0.2)
    assert db.sql("SELECT state, events FROM outbox.backlog") == [("pending", ROWS + analyzed_at)]
    assert db.sql("SELECT * FROM outbox.blocked_keys") == []


def test_pruning_a_large_history_removes_nothing_undelivered_and_blocks_no_writer(stack):
    relay = stack.relay(retry_max_attempts="1")
    stack.enqueue("nowhere", ordering_key="stuck")
    stack.enqueue(ordering_key="stuck")
    stack.enqueue(deliver_at=stack.one("SELECT now() + interval '1 hour'"))
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.waiting") == 2, "events to be set aside")
    relay.stop()
    for table in ("message", "aside", "scheduled"):
        stack.sql(f"UPDATE outbox.{table} SET enqueued_at = '2020-01-01'")
    stack.sql(f"""
        INSERT INTO outbox.history_v1 (settled_at, outcome, settled_by, id, enqueued_at, size, attempts,
                                       excused_attempts, message_id, exchange, routing_key, payload)
        SELECT at, 'published', 'relay', -n, at, 2, 1, 0, 'old-' || n, '', 'q', '{{}}'
        FROM generate_series(1, {ROWS}) n,
             LATERAL (SELECT now() - interval '8 days' - n / 8000 * interval '1 s') batch (at)""")

    def pruned():
        blocked.update(stack.sql("SELECT query, wait_event FROM pg_stat_activity WHERE datname = current_database() "
                                 "AND wait_event_type = 'Lock' AND wait_event IN ('relation', 'advisory', 'tuple', "
                                 "'transactionid') AND application_name NOT LIKE 'outbox-relay%'"))
        return stack.one("SELECT min(settled_at) IS NULL FROM outbox.history_v1")

    blocked = set()
    with Traffic(stack) as traffic:
        traffic.wait_for_commits()
        stack.relay()
        wait_until(pruned, "the old history to be pruned", timeout=60)
        traffic.audit(interruptions=0)
    assert blocked == set()
    assert stack.states() == {"published": len(traffic.ledger.committed), "review": 1, "blocked": 1, "scheduled": 1}


def test_each_batch_of_a_replay_reads_only_its_own_part_of_history(db):
    db.sql("ALTER TABLE outbox.receipt SET (autovacuum_enabled = off); "
           "ALTER TABLE outbox.message_0 SET (autovacuum_enabled = off)")
    fill(db, ROWS)
    settle_all(db, at="max(enqueued_at)")
    after = db.one(f"SELECT settled_at::text FROM outbox.history WHERE id = {ROWS - 1000}")
    probes = 2 * 64 * 11  # each id of two receipts is looked for in each part of outbox.stored
    for choice in (f"since => '-infinity', until => now(), after_at => '{after}', after_id => 0",
                   f"message_ids => '{{event-{ROWS}}}'"):
        assert pages_read(db, f"SELECT outbox.replay({choice}, max_events => 10)") < FEW_PAGES + probes
