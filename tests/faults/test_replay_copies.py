"""A replay selects originals, and not the copies that replays and re-drives have made of them."""
import pytest

from support.wait import wait_until


@pytest.mark.parametrize("first_options", [(), ("--new-ids",)], ids=["same ids", "new ids"])
def test_replaying_a_range_twice_selects_each_original_once(stack, first_options):
    stack.relay()
    sent = stack.load(10, key="'k'")
    stack.wait_for_states(published=10)
    stack.cli("replay", "--since", "1h", "--yes", *first_options)
    stack.wait_for_states(published=20)
    stack.received_ids(20)

    assert [row[0] for row in stack.sql("SELECT message_id FROM outbox.history_find() ORDER BY id")] == sent
    stack.cli("replay", "--since", "1h", "--yes")
    stack.wait_for_states(published=30)
    assert stack.received_ids(10) == sent


def test_replaying_after_a_re_drive_selects_the_original_alone(stack):
    stack.broker.queue("dead")
    stack.broker.queue("work", exchange="orders",
                       arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
    stack.relay(dead_letters_queues="dead", retry_delays="10ms")
    message_id = stack.enqueue("order.paid", exchange="orders")
    with stack.broker.channel() as channel:
        channel.basic_reject(wait_until(lambda: channel.basic_get("work")[0]).delivery_tag, requeue=False)
    assert stack.received_ids(1, "work") == [message_id]
    stack.wait_for_states(published=2)

    assert stack.one("SELECT replayed FROM outbox.replay(since => '-infinity')") == 1
    assert [(message.id, message.exchange) for message in stack.broker.take("work", 1)] == [(message_id, "orders")]
