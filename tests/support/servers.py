"""Throwaway servers on the loopback interface, each a context manager."""
from support.ports import free_port
from support.postgres import Postgres
from support.rabbitmq import RabbitMQ

__all__ = ["Postgres", "RabbitMQ", "free_port"]
