/* What to do with a dead letter. */
#pragma once

#include "core/backoff.h"
#include "core/message.h"

/* RabbitMQ 4 forgets the count in x-death when a client publishes again, so the relay keeps its own. */
#define REDRIVES_HEADER "x-outbox-redrives"

/* A re-drive goes through the default exchange. Headers with this prefix keep the first route. */
#define ORIGIN_HEADER_PREFIX "x-original-"

/* Whether a header must not go out again: it would route further, or is the broker's or the relay's own. */
bool header_dies_with_message(const char *name, size_t length);

/* Returns {queue, cause, reason, attempts, delay_ms, died_at, ttl_ms, headers}, where a null delay means
 * review and the headers are those to send again. A message that does not say where it died is addressed to
 * `found_in`, the dead-letter queue. */
json_t *death_judge(const struct reading *reading, const char *found_in, const struct retry_rules *rules,
                    uint32_t random);
