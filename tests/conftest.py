"""Each worker has one PostgreSQL and one RabbitMQ, and each test a database and a vhost of its own."""
import pytest

pytest.register_assert_rewrite("support")

from support.servers import Postgres, RabbitMQ  # noqa: E402
from support.stack import Database, Stack  # noqa: E402


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture
def empty_db(postgres):
    with Database(postgres) as database:
        yield database


@pytest.fixture
def db(empty_db):
    empty_db.cli("migrate")
    return empty_db


@pytest.fixture
def stack(postgres, rabbitmq):
    with Stack(postgres, rabbitmq) as stack:
        yield stack
