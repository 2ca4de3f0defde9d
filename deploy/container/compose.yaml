# A stack to try the relay with. Its passwords are public, so its ports are bound to loopback.
#
#   docker compose -f deploy/container/compose.yaml up --build
#   docker compose -f deploy/container/compose.yaml exec relay outbox-relay status
x-relay: &relay
  build:
    context: ../..
    dockerfile: deploy/container/Dockerfile
  read_only: true
  cap_drop: [ALL]
  environment:
    OUTBOX_DATABASE_URL: postgresql://shop:shop@postgres/shop
    OUTBOX_BROKER_URL: amqp://shop:shop@rabbitmq

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: shop
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, which the image's temporary server does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=shop]
      interval: 2s
      retries: 30

  rabbitmq:
    image: rabbitmq:4-management
    # The node is named after the host, and finds its data by that name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: shop
      RABBITMQ_DEFAULT_PASS: shop
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]

  migrate:
    <<: *relay
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  relay:
    <<: *relay
    command: [run]
    restart: unless-stopped
    stop_grace_period: 15s
    ports: ["127.0.0.1:9788:9788"]
    depends_on:
      migrate:
        condition: service_completed_successfully
      rabbitmq:
        condition: service_started

volumes:
  postgres:
  rabbitmq:
