"""produce.py ORDER_ID NOTE: place an order, and announce it in the same transaction."""
import sys

import psycopg
from psycopg.types.json import Json, Jsonb

order_id, note = int(sys.argv[1]), sys.argv[2]

with psycopg.connect() as database:  # commits at the end of the block
    database.execute("INSERT INTO orders VALUES (%s, %s)", [order_id, note])
    (message_id,) = database.execute(
        "SELECT outbox.enqueue('orders', 'order.placed', %s, ordering_key => %s, headers => %s)",
        [Json({"order": order_id, "note": note}), order_id, Jsonb({"version": 1})]).fetchone()
print(message_id)
