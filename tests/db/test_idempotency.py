"""The schema inbox as a consumer's own code uses it, and the recipes in the manual."""
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from support.program import ROOT
from support.wait import wait_until

RECIPES = {name: re.sub(r":(\w+)", r"%(\1)s", sql) for name, sql in
           re.findall(r"-- recipe: (.*?)\n(.*?)```", (ROOT / "docs" / "consuming.md").read_text(), re.S)}


@pytest.fixture
def shop(db):
    db.sql("""CREATE TABLE stock AS SELECT 'kettle' AS item, 5 AS quantity;
              CREATE TABLE price AS SELECT 'kettle' AS item, 10 AS amount;
              CREATE TABLE orders AS SELECT 1 AS id, 'placed' AS state UNION SELECT 2, 'shipped';
              CREATE TABLE invoice (order_id integer PRIMARY KEY, amount integer)""")
    return db


def first_time(connection, consumer="c", message_id="m"):
    return connection.execute("SELECT inbox.first_time(%s, %s)", [consumer, message_id]).fetchone()[0]


def begin(db, timeout="1h"):
    return db.sql("SELECT * FROM inbox.begin_effect('c', 'm', %s)", [timeout])[0]


def end(db, fence, succeeded=True):
    return db.one("SELECT inbox.end_effect('c', 'm', %s, %s)", [fence, succeeded])


def test_first_time_is_true_once_for_each_consumer_and_rolls_back(db):
    worker = db.connect()
    assert first_time(worker)
    worker.rollback()
    assert [first_time(worker), first_time(worker), first_time(worker, "other")] == [True, False, True]


@pytest.mark.parametrize("ending, second_is_first", [("commit", False), ("rollback", True)])
def test_concurrent_duplicates_give_one_true(db, ending, second_is_first):
    first, second = db.connect(), db.connect()
    assert first_time(first)
    with ThreadPoolExecutor() as pool:
        rival = pool.submit(first_time, second)
        wait_until(lambda: db.one("SELECT pg_blocking_pids(%s)", [second.info.backend_pid]))
        getattr(first, ending)()
        assert rival.result() == second_is_first


@pytest.mark.parametrize("message_id", [None, "", "x" * 1025])
def test_a_message_without_an_id_is_not_taken_for_a_duplicate(db, message_id):
    with pytest.raises(psycopg.Error, match="message_id must be given"):
        first_time(db.connection, message_id=message_id)


def test_a_token_says_whether_to_work_to_ack_or_to_come_back(db):
    assert begin(db) == ("work", 1, None)
    verdict, fence, retry_after = begin(db)
    assert (verdict, fence) == ("later", None) and timedelta(minutes=55) < retry_after <= timedelta(hours=1)
    assert end(db, 1, succeeded=False)
    assert begin(db) == ("work", 2, None)
    assert end(db, 2)
    assert begin(db) == ("ack", None, None)


def test_a_token_that_timed_out_fences_its_old_holder(db):
    begin(db, "1 ms")
    wait_until(lambda: begin(db)[:2] == ("work", 2))
    assert not end(db, 1) and end(db, 2) and not end(db, 2, succeeded=False)


def test_the_recipes_change_things_once(shop):
    for _ in range(2):
        shop.sql(RECIPES["first_time"], {"quantity": 2, "item": "kettle", "message_id": "m"})
        shop.sql(RECIPES["unique key"], {"order_id": 1, "amount": 20})
    assert shop.sql("SELECT quantity, (SELECT count(*) FROM invoice) FROM stock") == [(3, 1)]


def test_the_version_guard_refuses_stale_and_repeated_versions(shop):
    for version, amount, expected in [(2, 20, 20), (1, 11, 20), (2, 22, 20), (3, 30, 30)]:
        shop.sql(RECIPES["version"], {"item": "kettle", "version": version, "amount": amount})
        assert shop.one("SELECT amount FROM price") == expected


def test_failed_stock_cancels_the_order_by_an_event_in_return(shop):
    for message_id, order_id, quantity in [("a", 3, 4), ("b", 1, 4), ("b", 1, 4), ("a", 3, 4), ("c", 2, 9)]:
        shop.sql(RECIPES["compensation"],
                 {"message_id": message_id, "order_id": order_id, "quantity": quantity, "item": "kettle"})
    refusals = [row[0] for row in shop.sql("SELECT payload FROM outbox.event ORDER BY id")]
    assert refusals == [{"order_id": 1}, {"order_id": 2}] and shop.one("SELECT quantity FROM stock") == 1
    for refusal in refusals * 2:
        shop.sql(RECIPES["state machine"], refusal)
    assert shop.sql("SELECT state FROM orders ORDER BY id") == [("cancelled",), ("shipped",)]


def test_the_cast_of_an_entity_runs_as_the_caller(db):
    role = db.new_role()
    db.sql("SELECT outbox.grant(%s, 'consumer')", [role])
    consumer = db.connect(autocommit=True, user=role)
    consumer.execute("""
        CREATE TYPE pg_temp.sku AS ENUM ('a');
        CREATE FUNCTION pg_temp.who(pg_temp.sku) RETURNS text LANGUAGE sql AS 'SELECT current_user::text';
        CREATE CAST (pg_temp.sku AS text) WITH FUNCTION pg_temp.who""")
    assert consumer.execute("SELECT inbox.is_newer('c', 'a'::pg_temp.sku, 1)").fetchone()[0]
    assert db.sql("SELECT entity FROM inbox.version") == [(role,)]
