import shutil
import subprocess
import sys

import pytest

from support.ports import LOOPBACK
from support.program import ROOT
from support.wait import wait_until

EXAMPLES = ROOT / "docs" / "examples"
NOTE = "é \\ \"quoted\" '; DROP TABLE orders; -- \U0001f4e6\n"
JARS = ["postgresql", "amqp-client", "jackson-core", "jackson-databind", "jackson-annotations",
        "slf4j-api", "slf4j-nop"]


def python(workspace):
    return [sys.executable, "produce.py"], [sys.executable, "consume.py"]


def node(workspace):
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit"],
                   cwd=workspace.directory, check=True)
    return ["node", "produce.js"], ["node", "consume.js"]


def java(workspace):
    path = ["-cp", ":".join([".", *(f"/usr/share/java/{jar}.jar" for jar in JARS)])]
    workspace.run(["javac", "-Xlint:all,-path", "-Werror", *path, "Produce.java", "Consume.java"])
    return ["java", *path, "Produce"], ["java", *path, "Consume"]


def c(workspace):
    flags = workspace.run(["pkg-config", "--cflags", "--libs", "libpq", "librabbitmq"]).split()
    for name in ("produce", "consume"):
        workspace.run(["cc", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-o", name, f"{name}.c", *flags])
    return ["./produce"], ["./consume"]


@pytest.mark.parametrize("language", [python, node, java, c])
def test_an_order_is_invoiced_once_though_its_event_arrives_twice(stack, language):
    shutil.copytree(EXAMPLES / language.__name__, stack.workspace.directory, dirs_exist_ok=True)
    produce, consume = language(stack.workspace)
    role = stack.new_role()
    stack.sql((EXAMPLES / "schema.sql").read_text() + f"GRANT ALL ON orders, invoice TO {role}")
    stack.sql("SELECT outbox.grant(%s, profile) FROM unnest(ARRAY['application', 'consumer']) profile", [role])
    env = {"PGHOST": LOOPBACK, "PGPORT": str(stack.postgres.port), "PGDATABASE": stack.name, "PGUSER": role,
           "JDBC_URL": f"jdbc:postgresql://{LOOPBACK}:{stack.postgres.port}/{stack.name}?user={role}",
           "AMQP_URL": stack.broker.url}
    for queue in ("billing", "copy"):
        stack.broker.queue(queue, "orders")
    stack.relay()

    message_id = stack.workspace.run([*produce, "17", NOTE], env).strip()
    stack.wait_for_state(message_id, "published")
    with pytest.raises(RuntimeError, match="orders_pkey"):
        stack.workspace.run([*produce, "17", "again"], env)
    stack.cli("replay", "--all", "--yes")
    stack.wait_for_states(published=2)
    stack.workspace.run([*produce, "18", "last"], env)

    first, again, _ = stack.broker.take("copy", 3)
    assert first.id == again.id == message_id and first.properties.content_type == "application/json"
    assert first.properties.headers == {"version": 1, "x-ordering-key": "17"}
    consumer = stack.workspace.spawn(consume, "consumer.log", env)
    wait_until(lambda: consumer.poll() is not None or stack.sql("SELECT FROM invoice WHERE order_id = 18"))
    invoices = stack.sql("SELECT * FROM invoice ORDER BY 1")
    assert invoices == [(17, NOTE), (18, "last")], stack.workspace.read("consumer.log")
