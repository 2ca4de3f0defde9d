/* Why an attempt failed, and what follows from that. */
#pragma once

#include <stdbool.h>

enum cause {
    CAUSE_UNROUTABLE,  /* returned: no queue is bound */
    CAUSE_NACKED,      /* a queue is full or down */
    CAUSE_NO_EXCHANGE, /* the exchange does not exist */
    CAUSE_FORBIDDEN,   /* the broker user may not publish there */
    CAUSE_REFUSED,     /* any other reason for which the broker closed the channel or the connection */
    CAUSE_TOO_LARGE,   /* past the broker's max_message_size or frame_max */
    CAUSE_INVALID,     /* the broker or AMQP does not accept the message as it is */
    CAUSE_DELAYED,     /* returned with an x-delay header, so that it may be delivered all the same */
    CAUSE_COUNT,
};

struct verdict {
    enum cause cause;
    bool whole_exchange; /* every event for the exchange would get the same answer */
};

/* Reads the reply with which the broker closed a channel. */
struct verdict verdict_of_close(int reply_code, const char *reply_text);

const char *cause_name(enum cause cause);

/* True if no retry of the same event can do any good. */
bool cause_is_final(enum cause cause);
