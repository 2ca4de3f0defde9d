import json
import subprocess
import sys

SDK = "cloudevents==2.2.0"

READ = """
import json, sys
from cloudevents.core.bindings import rabbitmq
headers, content_type, body = json.load(sys.stdin)
event = rabbitmq.from_rabbitmq_event(rabbitmq.RabbitMQMessage(headers, content_type, body.encode()))
print(json.dumps([event.get_id(), event.get_source(), event.get_type(), event.get_subject(),
                  event.get_extension("partitionkey"), event.get_time().timestamp(), event.get_data()]))
"""


def test_the_python_sdk_reads_an_event(stack, tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path, SDK], check=True)
    message_id = stack.enqueue(payload='{"order": 17}', type="order.paid", ordering_key=17,
                               headers={"ce-subject": "orders/17"})
    stack.relay(cloudevents_source="/shop", cloudevents_prefix="ce-")
    (message,) = stack.broker.take("q", 1)

    seen = json.dumps([message.properties.headers, message.properties.content_type, message.body.decode()])
    read = subprocess.run([sys.executable, "-c", READ], input=seen, env={"PYTHONPATH": str(tmp_path)},
                          capture_output=True, text=True, check=True)
    assert json.loads(read.stdout) == [message_id, "/shop", "order.paid", "orders/17", "17",
                                       stack.status(message_id)["enqueued_at"].timestamp(), {"order": 17}]
