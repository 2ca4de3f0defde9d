"""Time the look-ups of one event and of one key, in a large history that the relay itself has made."""
from dataclasses import replace

from bench.contenders import Relay
from bench.figures import Figures
from bench.operations import elapsed_ms
from bench.stage import SINK, Stage
from bench.workload import Workload

ROWS_PER_LOAD = 100_000

# Half of the events are an order's, five in a row. The others are a customer's, and are spread over all of history.
# One in ten has a random message id that the caller chose.
INSERT = f"""
    INSERT INTO outbox.event (exchange, routing_key, ordering_key, message_id, payload)
    SELECT '', '{SINK}', CASE mod(m, 2) WHEN 0 THEN 'order-' || m / 10 ELSE 'customer-' || mod(m / 2, {{keys}}) END,
           CASE mod(m, 10) WHEN 0 THEN md5(m::text)::uuid::text END, payload::json
    FROM ({{rows}}) e, LATERAL (SELECT n + {{before}}) overall (m)"""

LOOK_UPS = {
    "a default message id": "SELECT * FROM outbox.event_status WHERE message_id = '{default_id}'",
    "a chosen message id": "SELECT * FROM outbox.event_status WHERE message_id = '{chosen_id}'",
    "an event in full": "SELECT * FROM outbox.event_detail WHERE message_id = '{default_id}'",
    "an order's key": "SELECT * FROM outbox.event_status WHERE ordering_key = '{order}'",
    "a customer's key": "SELECT * FROM outbox.event_status WHERE ordering_key = 'customer-0'",
    "a customer's key in full": "SELECT * FROM outbox.event_detail WHERE ordering_key = 'customer-0'",
    "history_find by key": "SELECT * FROM outbox.history_find(ordering_key => 'customer-0')",
}


def look_up(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    default_ids = []
    with stage.sink():
        process = relay.start_idle(stage, workload)
        for before in range(0, workload.count, ROWS_PER_LOAD):
            rows = replace(workload, count=min(ROWS_PER_LOAD, workload.count - before)).query()
            stage.execute(INSERT.format(rows=rows, keys=workload.keys, before=before))
            default_ids.append(stage.one(f"SELECT outbox.enqueue('', '{SINK}', '{{}}'::json)"))
        process.terminate()
        process.wait()
        relay.work_off(stage)
    stage.execute("VACUUM ANALYZE", "CHECKPOINT")

    middle = workload.count // 20
    names = {"default_id": default_ids[len(default_ids) // 2], "order": f"order-{middle}",
             "chosen_id": stage.one(f"SELECT md5('{middle * 10}')::uuid::text")}
    with stage.connect() as database:
        def find(query: str) -> None:
            if not database.execute(query).rowcount:
                raise RuntimeError(f"nothing was found by {query}")

        return {name: elapsed_ms(lambda: find(query.format(**names))) for name, query in LOOK_UPS.items()}
