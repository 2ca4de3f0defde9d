/* The world around the relay's core, for the simulation: a database, its writers, an operator and a broker,
 * all driven by one seed. It checks the promises as things happen. */
#pragma once

#include "core/cursor.h"
#include "core/lanes.h"
#include "core/window.h"

enum { ROWS = 120, WRITERS = 3, KEYS = 5, EXCHANGES = 3, CHANNELS = 2, NO_KEY = -1, WIRE_CAPACITY = 4 * ROWS };

enum place {
    UNCOMMITTED,
    ROLLED_BACK,
    IN_EVENT,
    IN_RETRY,
    IN_FOLLOWER,
    IN_HOLD,
    IN_REVIEW,
    PUBLISHED,
    DISCARDED,
    EXPIRED
};

/* Its id is its index plus one. */
struct row {
    enum place place;
    int key;
    int exchange;
    int message_id; /* not unique */
    int transaction;
    long enqueued_at;
    long committed_at;
    int64_t expires_at;
    bool due;
    int attempts;
    int rejections; /* how often the broker had cause to fail it */
    int arrivals;
    int excuses; /* how often it may arrive again */
};

struct writer {
    int transaction; /* 0 when it holds no lock */
    bool ended;      /* its rows are visible or gone, but it still holds the lock */
};

struct frame {
    enum { OPEN, PUBLISH, CLOSE_OK, OPENED, ACK, NACK, RETURN, CLOSE } kind;
    int row;
    uint64_t tag;
    bool multiple;
    int code;
};

struct pipe {
    struct frame frames[WIRE_CAPACITY];
    int count;
};

struct channel {
    struct pipe to_broker;
    struct pipe to_relay;
    struct pipe unconfirmed; /* verdicts that the broker has not yet sent */
    uint64_t last_tag;
    bool closing;
};

struct world {
    unsigned seed;
    uint64_t random;
    long now;
    bool calm; /* nothing fails any more */
    int fault_percent;

    struct row rows[ROWS];
    int row_count;
    struct writer writers[WRITERS];
    int transactions;

    bool exchange_on_hold[EXCHANGES];
    bool exchange_missing[EXCHANGES];
    bool exchange_was_missing[EXCHANGES];
    struct channel channels[CHANNELS + 1];
    struct pipe zombie; /* publishes of a dead or deposed relay, still on their way */
};

/* Check's own assertions write to a pipe each time that they hold, which is too slow here. */
#define PROMISE(world, condition) \
    ((condition) ? (void)0 : ck_abort_msg("SIMULATION_SEED=%u breaks: %s", (world)->seed, #condition))

int world_pick(struct world *world, int below);
bool world_faults(struct world *world);

void world_step_writer(struct world *world);
void world_step_operator(struct world *world);
void world_step_broker(struct world *world);

/* As the SQL functions of the same names. */
int64_t world_first_in_line(const struct world *world, int key);
void world_advance_line(struct world *world, int key);

/* The connection is lost. What had been sent may still arrive. */
void world_disconnect(struct world *world);

void pipe_push(struct pipe *pipe, struct frame frame);
struct frame pipe_take(struct pipe *pipe, int index);
