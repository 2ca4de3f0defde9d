"""Databases that were set up for an application with other tastes."""
import datetime
import json

import psycopg
import pytest

from support.pgbouncer import PgBouncer
from support.stack import Database, Stack
from support.traffic import Traffic
from support.wait import wait_until

ODD_FORMATS = {
    "default_transaction_isolation": "serializable", "DateStyle": "'SQL, DMY'", "TimeZone": "'Pacific/Chatham'",
    "IntervalStyle": "sql_standard", "standard_conforming_strings": "off", "bytea_output": "escape",
    "extra_float_digits": "-15", "array_nulls": "off", "transform_null_equals": "on", "quote_all_identifiers": "on",
    "client_encoding": "LATIN2", "client_min_messages": "debug1", "search_path": "trap, pg_catalog",
}
SHORT_TIMEOUTS = {"statement_timeout": "20", "lock_timeout": "1", "idle_session_timeout": "200",
                  "idle_in_transaction_session_timeout": "200"}

# Whoever finds one of these instead of pg_catalog's fails.
TRAPS = """
    CREATE SCHEMA trap;
    CREATE FUNCTION trap.sprung() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'the trap was sprung'; END$$;
    CREATE FUNCTION trap.now() RETURNS timestamptz RETURN CASE WHEN trap.sprung() THEN pg_catalog.now() END;
    CREATE FUNCTION trap.clock_timestamp() RETURNS timestamptz RETURN trap.now();
    CREATE FUNCTION trap.gen_random_uuid() RETURNS uuid RETURN CASE WHEN trap.sprung() THEN NULL::uuid END;
    CREATE FUNCTION trap.pg_backend_pid() RETURNS integer RETURN trap.sprung()::integer;
    CREATE FUNCTION trap.set_config(text, text, boolean) RETURNS text RETURN trap.sprung()::text;
    CREATE FUNCTION trap.equal(bigint, bigint) RETURNS boolean RETURN trap.sprung();
    CREATE OPERATOR trap.= (LEFTARG = bigint, RIGHTARG = bigint, FUNCTION = trap.equal);
    CREATE VIEW trap.pg_locks AS SELECT trap.sprung()"""

BYTES = bytes(range(256))
ENCODED = "TEMPLATE template0 LOCALE 'C' ENCODING '{}'"


def set_defaults(stack, settings):
    """For new sessions. The stack's own session is older, and keeps its own."""
    for name, value in settings.items():
        stack.sql(f"ALTER DATABASE {stack.name} SET {name} = {value}")


@pytest.fixture(params=["direct", "pooled"])
def route(request, stack):
    if request.param == "direct":
        yield
        return
    with PgBouncer(stack.postgres, stack.name, pool_size=3) as pooler:
        stack.env["OUTBOX_DATABASE_URL"] = pooler.url()
        yield
        for relay in stack.relays:
            relay.finish()


def test_formats_isolation_search_path_and_a_publication_change_nothing(stack, route):
    stack.sql("DROP SCHEMA outbox, inbox CASCADE")
    stack.sql(TRAPS)
    stack.as_superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    set_defaults(stack, ODD_FORMATS)
    stack.cli("migrate")
    stack.cli("migrate")
    relay = stack.relay(retry_max_attempts="2", retry_initial_delay="10ms", idempotency_keep="1s")
    application = stack.connect(autocommit=True)
    stack.broker.queue("traffic")

    with Traffic(stack, routing_keys=["traffic"]) as traffic:
        headers = {"float": 0.1234567890123, "text": "a\\b'ž", "list": [None, "NULL"]}
        soon = stack.one("SELECT now() + interval '200 ms'")
        first = stack.enqueue("a.b", BYTES, on=application, ordering_key="NULL", headers=headers, idempotency_key="k")
        second = stack.enqueue(payload='"\\\\ž"', on=application, ordering_key="NULL", deliver_at=soon,
                               expires_at=soon + datetime.timedelta(hours=1))
        stack.wait_for_state(second, "blocked")
        event_id = stack.wait_for_state(first, "review")["id"]

        assert first in stack.cli("review", "list", "--routing-key", "a.*", "--since", "1h").stdout
        assert first not in stack.cli("review", "list", "--routing-key", "*").stdout
        for command in (["review", "show", event_id], ["review", "groups"], ["review", "export"], ["review", "log"]):
            stack.cli(*command)
        stack.cli("review", "edit", event_id, "--set-routing-key", "q")
        stack.cli("review", "retry", event_id)
        arrived = stack.broker.take("q", 2)
        assert [(m.id, m.body) for m in arrived] == [(first, BYTES), (second, '"\\\\ž"'.encode())]
        assert arrived[0].properties.headers == {**headers, "x-ordering-key": "NULL"}
        assert 3_500_000 < int(arrived[1].properties.expiration) <= 3_600_000

        stack.cli("pause", "--exchange", "x")
        stack.cli("resume", "--exchange", "x")
        wait_until(lambda: not stack.one("SELECT count(*) FROM outbox.idempotency_key"), "the janitor")
        traffic.audit(interruptions=0)

    assert {check["level"] for check in stack.cli_json("status")["health"]} <= {"ok", "notice"}
    stack.cli("doctor")
    assert [line for line in relay.log().splitlines() if json.loads(line)["level"] != "info"
            and json.loads(line)["event"] not in ("attempt_failed", "sent_to_review")] == []


def test_short_timeouts_do_not_reach_the_relay_or_migrate(stack):
    writer = stack.connect(autocommit=True)
    stack.sql("DROP SCHEMA outbox, inbox CASCADE")
    timeouts = dict(SHORT_TIMEOUTS)
    if writer.info.server_version >= 170000:
        timeouts["transaction_timeout"] = "50"
    set_defaults(stack, timeouts)

    stack.cli("migrate")
    sent = stack.load(20_000, key="mod(n, 5000)", pad=500)
    relay = stack.relay()
    standby = stack.relay(wait_for="standing_by")
    stack.wait_for_states(published=len(sent))
    with writer.transaction():
        writer.execute("LOCK outbox.recall_counter")
        sent.append(stack.enqueue())
        locked_at = stack.one("SELECT now()")
        wait_until(lambda: stack.one("SELECT true FROM pg_locks WHERE relation = 'outbox.recall_counter'::regclass "
                                     "AND waitstart > %s + interval '1.2 s'", [locked_at]),
                   "the relay to wait out a lock")
    stack.wait_for_states(published=len(sent))
    stack.cli("status")
    assert stack.broker.depth("q") == len(sent)
    assert '"warn"' not in relay.log() + standby.log()


@pytest.fixture
def encoded(request, postgres, rabbitmq):
    with Stack(postgres, rabbitmq, ENCODED.format(request.param)) as stack:
        yield stack


def native_connection(stack):
    """Its text reaches the database unconverted."""
    connection = stack.connect(autocommit=True)
    connection.execute("SELECT set_config('client_encoding', current_setting('server_encoding'), false)")
    return connection


@pytest.mark.parametrize("encoded, letter", [("LATIN1", "é"), ("SQL_ASCII", "é"), ("EUC_JP", "語")],
                         indirect=["encoded"])
def test_the_wire_is_utf8_and_limits_count_its_bytes(encoded, letter):
    longest = letter * (255 // len(letter.encode()))
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match=f"routing_key is {len((longest + letter).encode())}"):
        encoded.enqueue(longest + letter)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="a key in headers"):
        encoded.enqueue(headers=json.dumps({longest + letter: 1}, ensure_ascii=False))

    encoded.relay(retry_max_attempts="1")
    payload = f'"{letter}"'
    sent = [encoded.enqueue(longest, payload, ordering_key=longest, type=longest,
                            headers=json.dumps({longest: letter}, ensure_ascii=False)) for _ in range(2)]
    encoded.wait_for_states(review=1, blocked=1)
    assert encoded.cli_json("review", "list")[0]["routing_key"] == longest
    encoded.broker.queue(longest, kind="classic")
    encoded.cli("review", "retry", "--all", "--yes")
    assert [(m.id, m.body, m.properties.type, m.properties.headers) for m in encoded.broker.take(longest, 2)] == [
        (message_id, payload.encode(), longest, {longest: letter, "x-ordering-key": longest}) for message_id in sent]


@pytest.mark.parametrize("encoded", ["LATIN1", "EUC_JP"], indirect=True)
def test_names_and_reasons_outside_the_encoding_are_still_recorded(encoded):
    vhost = f"{encoded.name}-🐇"
    encoded.rabbitmq.ctl("add_vhost", vhost)
    encoded.rabbitmq.ctl("set_permissions", "--vhost", vhost, "guest", ".*", ".*", ".*")
    encoded.env["OUTBOX_BROKER_URL"] = encoded.rabbitmq.url(vhost)
    encoded.relay(relay_name="relay-🐘", retry_max_attempts="1")

    status = encoded.wait_for_state(encoded.enqueue(exchange="missing"), "review")
    assert "no exchange 'missing'" in status["last_error"] and "<U+1F407>" in status["last_error"]
    assert encoded.one("SELECT relay FROM outbox.attempt") == "relay-<U+1F418>"
    wait_until(lambda: encoded.one("SELECT vhost FROM outbox.lease"), "the vhost to be recorded")
    assert "forget_vhost" not in encoded.cli("doctor", expect=None).stdout


@pytest.mark.parametrize("encoding, arguments", [
    ("SQL_ASCII", r"""'', 'q', E'"\xff"'::text"""),
    ("SQL_ASCII", r"""'', E'\xff', '{}'::json"""),
    ("SQL_ASCII", r"""E'\xc3', E'\xa9', '{}'::json"""),  # valid only if joined
    ("SQL_ASCII", r"""'', 'q', '{}'::json, headers => E'{"a": ["\xff"]}'"""),
    ("EUC_JP", r"""'', 'q', E'"\xa9\xa1"'::text"""),  # has no Unicode equivalent
    ("EUC_JP", r"""'', 'q', '{}'::json, ordering_key => E'\xa9\xa1'::text"""),
])
def test_text_that_has_no_utf8_form_is_refused(postgres, encoding, arguments):
    with Database(postgres, ENCODED.format(encoding)) as db:
        db.cli("migrate")
        with pytest.raises((psycopg.errors.CharacterNotInRepertoire, psycopg.errors.UntranslatableCharacter)):
            native_connection(db).execute(f"SELECT outbox.enqueue({arguments})")


@pytest.mark.parametrize("encoded", ["EUC_JP"], indirect=True)
def test_a_key_with_two_codes_for_one_character_keeps_its_order(encoded):
    encoded.relay(retry_max_attempts="1")
    application = native_connection(encoded)
    enqueue = r"SELECT outbox.enqueue('', %s, '{}'::json, ordering_key => E'\xad\xf0'::text)"  # ≒, also A2E2
    encoded.wait_for_state(application.execute(enqueue, ["nowhere"]).fetchone()[0], "review")
    application.execute(enqueue, ["q"])
    wait_until(lambda: not encoded.one("SELECT count(*) FROM outbox.event"), "the second event to be read")
    assert encoded.states() == {"review": 1, "blocked": 1}
