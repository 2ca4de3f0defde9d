#include "world.h"

#include <check.h>
#include <string.h>

#include "base/clock.h"

int world_pick(struct world *world, int below)
{
    world->random = world->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((world->random >> 33) % (uint64_t)below);
}

bool world_faults(struct world *world)
{
    return !world->calm && world_pick(world, 100) < world->fault_percent;
}

void pipe_push(struct pipe *pipe, struct frame frame)
{
    if (pipe->count == WIRE_CAPACITY)
        ck_abort_msg("a simulated pipe is full");
    pipe->frames[pipe->count++] = frame;
}

struct frame pipe_take(struct pipe *pipe, int index)
{
    const struct frame frame = pipe->frames[index];
    memmove(&pipe->frames[index], &pipe->frames[index + 1], (size_t)(--pipe->count - index) * sizeof frame);
    return frame;
}

static void enqueue(struct world *world, int transaction)
{
    const int index = world->row_count++;
    struct row *row = &world->rows[index];
    *row = (struct row){.transaction = transaction, .enqueued_at = world->now};
    row->key = world_pick(world, KEYS + 1) - 1;
    row->exchange = world_pick(world, EXCHANGES);
    row->message_id = world_pick(world, 4) ? index : -1;
    row->expires_at = world_pick(world, 8) ? NEVER : world->now + world_pick(world, 1000);
}

static void end_transaction(struct world *world, int transaction, bool commit)
{
    for (struct row *row = world->rows; row < world->rows + world->row_count; row++) {
        if (row->transaction == transaction) {
            row->place = commit ? IN_EVENT : ROLLED_BACK;
            row->committed_at = world->now;
        }
    }
}

void world_step_writer(struct world *world)
{
    /* The first writer is slow. */
    struct writer *writer = &world->writers[world_pick(world, 8) ? 1 + world_pick(world, WRITERS - 1) : 0];
    world->now++;
    if (writer->ended) {
        *writer = (struct writer){0};
    } else if (!writer->transaction) {
        writer->transaction = ++world->transactions;
    } else if (world->row_count < ROWS && world_pick(world, 3)) {
        enqueue(world, writer->transaction);
    } else {
        end_transaction(world, writer->transaction, world_pick(world, 6) != 0);
        writer->ended = true;
    }
}

int64_t world_first_in_line(const struct world *world, int key)
{
    for (int i = 0; key != NO_KEY && i < world->row_count; i++) {
        const struct row *row = &world->rows[i];
        if (row->key == key && row->place >= IN_RETRY && row->place <= IN_REVIEW)
            return i + 1;
    }
    return NONE_ASIDE;
}

void world_advance_line(struct world *world, int key)
{
    const int64_t first = world_first_in_line(world, key);
    if (first != NONE_ASIDE && world->rows[first - 1].place == IN_FOLLOWER)
        world->rows[first - 1].due = true;
}

/* Also stands for the passing of time, which makes retries due. */
void world_step_operator(struct world *world)
{
    struct row *row = &world->rows[world_pick(world, ROWS)];
    if (row->place == IN_REVIEW)
        row->place = world_pick(world, 2) ? IN_RETRY : DISCARDED;
    if (row->place == IN_RETRY)
        row->due = true;
    if (row->place == DISCARDED)
        world_advance_line(world, row->key);

    const int exchange = world_pick(world, EXCHANGES);
    if (world_pick(world, 10) == 0)
        world->exchange_missing[exchange] = exchange > 0 && world_faults(world);
    if (world_pick(world, 10) == 0)
        world->exchange_on_hold[exchange] = world_faults(world);
    world->exchange_was_missing[exchange] |= world->exchange_missing[exchange];
}

static bool is_promised_before(const struct row *a, const struct row *b)
{
    if (a->key == NO_KEY || a->key != b->key || a->place == ROLLED_BACK || a->place == UNCOMMITTED)
        return false;
    return a->transaction == b->transaction ? a < b : a->committed_at < b->enqueued_at;
}

static bool is_owed(const struct world *world, const struct row *row)
{
    return row->arrivals == 0 && row->place != DISCARDED && row->expires_at > world->now;
}

static void arrive(struct world *world, struct row *row)
{
    PROMISE(world, row->place != UNCOMMITTED && row->place != ROLLED_BACK);
    PROMISE(world, row->arrivals <= row->excuses);
    for (const struct row *earlier = world->rows; row->arrivals == 0 && earlier < row; earlier++)
        PROMISE(world, !is_promised_before(earlier, row) || !is_owed(world, earlier));
    row->arrivals++;
}

static void close_channel(struct world *world, struct channel *channel, int code)
{
    while (channel->unconfirmed.count > 0)
        world->rows[pipe_take(&channel->unconfirmed, 0).row].excuses++;
    channel->closing = true;
    pipe_push(&channel->to_relay, (struct frame){.kind = CLOSE, .code = code});
}

static void take_publish(struct world *world, struct channel *channel, int index)
{
    struct row *row = &world->rows[index];
    struct frame verdict = {.kind = ACK, .row = index, .tag = ++channel->last_tag};
    if (world->exchange_missing[row->exchange]) {
        close_channel(world, channel, 404);
        return;
    }
    if (!world_faults(world)) {
        arrive(world, row);
        pipe_push(&channel->unconfirmed, verdict);
        return;
    }

    row->rejections++;
    const int how = world_pick(world, 3);
    if (how == 0) {
        close_channel(world, channel, 403);
        return;
    }
    if (how == 1)
        pipe_push(&channel->to_relay, (struct frame){.kind = RETURN, .row = index});
    else
        verdict.kind = NACK;
    pipe_push(&channel->unconfirmed, verdict);
}

/* Any verdict may come first. One may also cover those before it, if they are of its kind. */
static void confirm(struct world *world, struct channel *channel)
{
    struct pipe *pending = &channel->unconfirmed;
    const int index = world_pick(world, pending->count);
    struct frame verdict = pipe_take(pending, index);
    verdict.multiple = world_pick(world, 2);
    for (int i = 0; i < index; i++)
        verdict.multiple &= pending->frames[i].kind == verdict.kind;
    for (int i = 0; verdict.multiple && i < index; i++)
        pipe_take(pending, 0);
    pipe_push(&channel->to_relay, verdict);
}

void world_step_broker(struct world *world)
{
    struct channel *channel = &world->channels[1 + world_pick(world, CHANNELS)];
    if (world->zombie.count > 0 && world_pick(world, 20) == 0) {
        arrive(world, &world->rows[pipe_take(&world->zombie, 0).row]);
    } else if (channel->unconfirmed.count > 0 && world_pick(world, 3) == 0) {
        confirm(world, channel);
    } else if (channel->to_broker.count > 0) {
        const struct frame frame = pipe_take(&channel->to_broker, 0);
        if (frame.kind == CLOSE_OK) {
            channel->closing = false;
        } else if (frame.kind == OPEN) {
            PROMISE(world, !channel->closing);
            channel->last_tag = 0;
            pipe_push(&channel->to_relay, (struct frame){.kind = OPENED});
        } else if (!channel->closing) {
            take_publish(world, channel, frame.row);
        }
    }
}

void world_disconnect(struct world *world)
{
    for (struct channel *channel = world->channels; channel <= world->channels + CHANNELS; channel++) {
        for (int i = 0; i < channel->to_broker.count; i++) {
            if (channel->to_broker.frames[i].kind == PUBLISH && world_pick(world, 2))
                pipe_push(&world->zombie, channel->to_broker.frames[i]);
        }
        channel->to_broker.count = channel->to_relay.count = channel->unconfirmed.count = 0;
        channel->closing = false;
    }
}
