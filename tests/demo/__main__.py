"""Start the servers and the relay, play the scenes, and clean up."""
import sys
from pathlib import Path

import pika
import psycopg

from demo.narrator import claim, heading, show
from demo.scenes import BINDING, EXCHANGE, QUEUE, RELAY_CONFIG, SCENES, Shop
from support.servers import Postgres, RabbitMQ
from support.workspace import Workspace

RELAY = Path(__file__).resolve().parents[2] / "build" / "outbox-relay"
CONFIG = "relay.conf"
LOG = "relay.log"
STOP_S = 15.0


def play(postgres: Postgres, rabbitmq: RabbitMQ, workspace: Workspace) -> None:
    env = {"OUTBOX_DATABASE_URL": postgres.url(), "OUTBOX_BROKER_URL": rabbitmq.url()}
    for name, value in env.items():
        show(f"$ export {name}={value}")
    show("$ outbox-relay migrate")
    workspace.run([RELAY, "migrate"], env)
    show(f"$ echo '{RELAY_CONFIG}' > {CONFIG}")
    (workspace.directory / CONFIG).write_text(RELAY_CONFIG + "\n")
    show(f"$ outbox-relay run -c {CONFIG} &\n")
    relay = workspace.spawn([RELAY, "run", "-c", CONFIG], LOG, env)

    with (psycopg.connect(postgres.url(), autocommit=True) as database,
          pika.BlockingConnection(pika.URLParameters(rabbitmq.url())) as broker):
        shop = Shop(database, broker.channel(), RELAY, env)
        shop.open()
        print(f"\nThe queue '{QUEUE}' takes '{BINDING}' from the exchange '{EXCHANGE}'.")
        for scene in SCENES:
            scene(shop)

    heading("Cleaning up")
    show(f"$ kill {relay.pid}")
    relay.terminate()
    claim(relay.wait(STOP_S) == 0, "The relay stopped cleanly.")


def main() -> None:
    if not RELAY.exists():
        raise RuntimeError(f"{RELAY} is missing; 'make demo' builds it")
    heading("Starting a throwaway PostgreSQL and RabbitMQ, and the relay")
    with Postgres() as postgres, RabbitMQ() as rabbitmq, Workspace("demo") as workspace:
        try:
            play(postgres, rabbitmq, workspace)
        except Exception:
            print(f"\nThe relay's log:\n{workspace.read(LOG)}", file=sys.stderr)
            raise
    print("Both servers have stopped, and their files are gone.")


if __name__ == "__main__":
    try:
        main()
    except (AssertionError, RuntimeError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
