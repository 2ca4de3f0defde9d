/* The frames that come before an event's payload: where it goes, and its properties. */
#pragma once

#include "broker/frames.h"
#include "core/event.h"

struct envelopes {
    const struct settings *settings;
    amqp_pool_t pool; /* for one event at a time */
};

void envelopes_init(struct envelopes *envelopes, const struct settings *settings);
void envelopes_destroy(struct envelopes *envelopes);

/* Returns NULL, or else adds nothing and returns why the event cannot be sent. */
const char *envelope_add(struct envelopes *envelopes, struct frames *frames, amqp_channel_t channel,
                         const struct event *event, int64_t now_ms, enum cause *cause);

/* Whether an exchange of the type x-delayed-message would keep this message for later. */
bool envelope_asks_for_delay(const amqp_basic_properties_t *properties);
