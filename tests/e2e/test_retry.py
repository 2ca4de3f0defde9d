from datetime import timedelta

import pytest

from support.wait import wait_until

KEEP_TRYING = {"retry_delays": "100ms", "retry_max_attempts": "1000"}


def attempts_of(stack, message_id):
    return stack.rows("SELECT * FROM outbox.attempt WHERE message_id = %s ORDER BY attempt", [message_id])


def charged(stack):
    return {row[0] for row in stack.sql("SELECT message_id FROM outbox.attempt")}


@pytest.fixture
def size_limit(rabbitmq):
    def set_limit(size):
        return rabbitmq.eval(f"{{ok, Old}} = application:get_env(rabbit, max_message_size), "
                             f"application:set_env(rabbit, max_message_size, {size}), "
                             f"persistent_term:put(max_message_size, {size}), Old")
    old = set_limit(2**20)
    yield
    set_limit(old)


def test_an_unroutable_event_climbs_the_ladder_to_review(stack):
    relay = stack.relay('retry = { delays = ["200ms", "600ms"]; };')
    message_id = stack.enqueue("nowhere")
    status = stack.wait_for_state(message_id, "review")
    assert (status["attempts"], status["last_error"]) == (
        3, "NO_ROUTE - exchange '' has no queue for routing key 'nowhere'")
    first, second, third = attempts_of(stack, message_id)
    assert second["failed_at"] - first["failed_at"] >= timedelta(milliseconds=200)
    assert third["failed_at"] - second["failed_at"] >= timedelta(milliseconds=600)
    assert (third["cause"], third["relay"]) == ("unroutable", relay.name)
    assert stack.sql("SELECT message_id, attempts, last_error FROM outbox.review") == [
        (message_id, 3, status["last_error"])]
    assert relay.wait_for("sent_to_review")["message_id"] == message_id


def test_an_unroutable_event_arrives_once_it_is_bound(stack):
    stack.broker.exchange("orders")
    stack.relay(**KEEP_TRYING)
    message_id = stack.enqueue(exchange="orders")
    wait_until(lambda: len(attempts_of(stack, message_id)) >= 2)
    assert stack.states() == {"retrying": 1}
    stack.broker.queue("q", "orders")
    status = stack.wait_for_state(message_id, "published")
    assert status["attempts"] == len(attempts_of(stack, message_id)) + 1
    assert stack.received_ids() == [message_id]


def test_overrides_apply_by_exchange_and_by_pattern(stack):
    stack.broker.exchange("mail")
    stack.relay("""retry = { initial_delay = "1h"; jitter = 0; overrides = (
        { exchange = "mail"; routing_key = "bulk.#"; max_attempts = 1; },
        { exchange = "mail"; delays = ["10ms"]; },
        { routing_key = "*.fast"; initial_delay = "10ms"; max_attempts = 4; } ); };""")
    ids = [stack.enqueue("bulk.a.b", exchange="mail"), stack.enqueue("other", exchange="mail"),
           stack.enqueue("very.fast"), stack.enqueue("not.very.fast")]
    stack.wait_for_states(review=3, retrying=1)
    assert [stack.status(each)["attempts"] for each in ids] == [1, 2, 4, 1]
    assert stack.status(ids[3])["next_attempt_at"] - attempts_of(stack, ids[3])[0]["failed_at"] == timedelta(hours=1)


def test_a_missing_exchange_is_charged_to_its_event_alone(stack):
    sent = stack.load(100, exchange="CASE n WHEN 50 THEN 'missing' ELSE '' END")
    stack.relay(retry_delays="10ms")
    stack.wait_for_states(published=99, review=1)
    assert charged(stack) == {sent[49]}
    assert "no exchange 'missing'" in stack.status(sent[49])["last_error"]
    assert stack.received_ids() == sent[:49] + sent[50:]


def test_a_reason_cut_in_the_middle_of_a_character_is_still_recorded(stack):
    stack.relay(retry_max_attempts="1")
    for prefix in ("", "a", "aa"):
        stack.enqueue(exchange=prefix + "€" * 84)
    stack.wait_for_states(review=3)


def test_a_nack_is_retried_until_the_queue_has_room(stack):
    stack.broker.queue("small", kind="classic", arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    stack.relay(**KEEP_TRYING)
    sent = stack.load(3, "'small'", key="'k'")
    other = stack.enqueue(ordering_key="other")
    stack.wait_for_states(published=2, retrying=1, blocked=1)
    assert attempts_of(stack, sent[1])[0]["cause"] == "nacked"
    assert stack.received_ids(1) == [other]
    assert [stack.received_ids(1, "small")[0] for _ in sent] == sent


def test_a_key_waits_for_its_first_event_and_then_flows_in_order(stack):
    stack.relay(**KEEP_TRYING, relay_window_events="256")
    first = stack.enqueue(exchange="late", ordering_key="k")
    followers = stack.load(700, key="'k'")
    other = stack.enqueue(ordering_key="other")
    stack.wait_for_states(published=1, retrying=1, blocked=700)
    stack.broker.queue("q", "late")
    followers += stack.load(50, key="'k'")
    stack.wait_for_states(published=752)
    assert stack.received_ids() == [other, first, *followers]
    assert charged(stack) == {first}


def test_a_key_in_review_stays_blocked_across_a_restart(stack):
    relay = stack.relay(retry_max_attempts="1")
    stack.enqueue("nowhere", ordering_key="k")
    stack.wait_for_states(review=1)
    relay.stop()
    stack.enqueue(ordering_key="k")
    other = stack.enqueue()
    stack.relay()
    stack.wait_for_states(review=1, blocked=1, published=1)
    assert stack.received_ids() == [other]


def test_of_two_events_with_one_message_id_the_right_one_is_charged(stack):
    stack.enqueue()
    for routing_key in ("q", "nowhere", "q"):
        stack.enqueue(routing_key, message_id="same")
    stack.relay(retry_max_attempts="1")
    stack.wait_for_states(published=3, review=1)
    assert stack.sql("SELECT routing_key FROM outbox.review") == [("nowhere",)]


def test_more_bad_events_than_a_window_do_not_stop_the_good(stack):
    stack.load(1500, "'nowhere'", exchange="CASE mod(n, 2) WHEN 0 THEN 'missing' ELSE '' END")
    good = stack.load(100)
    relay = stack.relay(relay_window_events="200", retry_delays="10ms")
    stack.wait_for_states(published=100, review=1500)
    assert stack.received_ids() == good
    assert stack.sql("SELECT DISTINCT attempts FROM outbox.review") == [(2,)]
    relay.stop()
    logged = len(relay.logged("attempt_failed") + relay.logged("sent_to_review"))
    assert logged + sum(line["count"] for line in relay.logged("more_attempts_failed")) == 3000


def test_an_event_past_the_brokers_size_limit_goes_straight_to_review(stack, size_limit):
    sent = stack.load(50)
    large = stack.enqueue(payload=b"x" * 2**21)
    sent += stack.load(50)
    stack.relay()
    stack.wait_for_states(published=100, review=1)
    status = stack.status(large)
    assert status["attempts"] == 1 and "2097152" in status["last_error"] and "1048576" in status["last_error"]
    assert stack.received_ids() == sent


def test_a_refusal_among_unconfirmed_neighbours_is_traced_to_its_event(stack):
    stack.broker.queue("q", "orders")
    stack.rabbitmq.eval(f'rabbit_auth_backend_internal:set_topic_permissions(<<"guest">>, <<"{stack.name}">>, '
                        f'<<"orders">>, <<"^ok">>, <<".*">>, <<"test">>)')
    sent = stack.load(300, "CASE n WHEN 150 THEN 'secret' ELSE 'ok' END", exchange="'orders'")
    stack.relay(retry_delays="10ms")
    stack.wait_for_states(published=299, review=1)
    assert charged(stack) == {sent[149]}
    assert attempts_of(stack, sent[149])[0]["cause"] == "forbidden"
    assert set(stack.received_ids()) == set(sent) - {sent[149]}


def test_an_exchange_deleted_under_way_charges_only_its_own_events(stack):
    stack.broker.queue("q", "orders")
    stack.relay(retry_max_attempts="1")
    stack.wait_for_state(stack.enqueue(exchange="orders"), "published")
    with stack.broker.channel() as channel:
        channel.exchange_delete("orders")
    stack.load(400, exchange="CASE mod(n, 2) WHEN 0 THEN 'orders' ELSE '' END")
    stack.wait_for_states(published=201, review=200)
    assert stack.sql("SELECT DISTINCT exchange, cause FROM outbox.review") == [("orders", "no_exchange")]


@pytest.mark.parametrize("problem, cause", [
    ("exchange = 'internal'", "invalid"),
    ("routing_key = repeat('x', 256)", "invalid"),
    ("headers = jsonb_build_object(repeat('x', 256), 1)", "invalid"),
    ("headers = '{\"CC\": 1}'", "invalid"),
    ("headers = jsonb_build_object('x', repeat('x', 200000))", "too_large"),
])
def test_what_no_retry_can_mend_goes_straight_to_review(stack, problem, cause):
    stack.broker.exchange("internal", internal=True)
    sent = stack.load(5)
    stack.tamper(sent[2], problem)
    stack.relay()
    stack.wait_for_states(published=4, review=1)
    assert stack.sql("SELECT message_id, attempts, cause FROM outbox.review") == [(sent[2], 1, cause)]


def test_a_confirm_timeout_sends_again_and_charges_nobody(stack):
    stack.broker.queue("slow")
    relay = stack.relay(broker_confirm_timeout="500ms", retry_max_attempts="1")
    stack.wait_for_state(stack.enqueue("slow"), "published")
    with stack.withholding_confirms("slow"):
        sent = stack.load(20, "'slow'")
        relay.wait_for("confirm_timeout")
        assert relay.logged("confirm_overdue")[0]["routing_key"] == "slow"
        stack.wait_for_state(stack.enqueue(), "published")
        assert stack.states() == {"published": 2, "pending": 20}
    stack.wait_for_states(published=22)
    assert charged(stack) == set()
    assert set(sent) <= set(stack.received_ids(queue="slow"))
    wait_until(lambda: stack.sql("SELECT * FROM outbox.hold") == [])
