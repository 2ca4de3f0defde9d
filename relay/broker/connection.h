/* A logged-in connection to RabbitMQ, for one thread. Heartbeats run only while that thread reads. */
#pragma once

#include "base/error.h"
#include "config/settings.h"

struct broker *broker_open(const struct broker_settings *settings, const struct amqp_url *url, const char *name,
                           struct error *err);

/* Tries each URL in turn, starting at *next, which is left after the one that answered. */
struct broker *broker_open_any(const struct broker_settings *settings, size_t *next, const char *name,
                               struct error *err);

/* Says goodbye if `polite`. That waits for an answer, which a blocked or silent broker would not give. */
void broker_close(struct broker *broker, bool polite);

/* "host:port" */
const char *broker_address(const struct broker *broker);
int broker_socket(const struct broker *broker);
int64_t broker_heartbeat_ms(const struct broker *broker);

/* The alarm for which the broker has stopped reading from this connection, or NULL. */
const char *broker_blocked_by(const struct broker *broker);

/* Whether the broker closed the connection over something that it was sent. */
bool broker_took_offence(const struct broker *broker);
