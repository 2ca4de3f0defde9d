"""Write one invoice for each order, however often its event arrives."""
import json
import os

import pika
import psycopg

database = psycopg.connect(autocommit=True)
channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
channel.basic_qos(prefetch_count=100)

for delivery, properties, body in channel.consume("billing"):
    event = json.loads(body)
    with database.transaction():
        (is_new,) = database.execute("SELECT inbox.first_time('billing', %s)", [properties.message_id]).fetchone()
        if is_new:
            database.execute("INSERT INTO invoice VALUES (%s, %s)", [event["order"], event["note"]])
    channel.basic_ack(delivery.delivery_tag)  # only after the commit
