/* Runs the real cursor, window and lanes in the world of world.c, in a random interleaving for each seed.
 *
 * SIMULATION_SEED runs one seed again, and SIMULATION_SEEDS sets how many are run. The relay's safety net
 * is left out, so the cursor gets no second chance. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"
#include "suites.h"
#include "world.h"

enum { DEFAULT_SEEDS = 1000, MAX_ATTEMPTS = 3, STORMY_STEPS = 6000, MAX_STEPS = 400000 };

struct simulation {
    struct world world;
    struct load limit;
    struct cursor *cursor;
    struct window *window;
    struct lanes *lanes;
};

struct name {
    char text[16];
};

static struct name name_of(int number)
{
    struct name name;
    (void)snprintf(name.text, sizeof name.text, "%d", number);
    return name;
}

static void begin_term(struct simulation *sim)
{
    sim->cursor = cursor_new((size_t)world_pick(&sim->world, 3));
    sim->window = window_new(sim->limit);
    sim->lanes = lanes_new(CHANNELS, 0);
}

static void end_term(struct simulation *sim)
{
    lanes_free(sim->lanes);
    window_free(sim->window);
    cursor_free(sim->cursor);
}

/* A crash, a lost connection or a failover. Only what is in the window may be repeated. */
static void crash(struct simulation *sim)
{
    struct world *world = &sim->world;
    if (!world_faults(world) || world_pick(world, 8))
        return;
    for (int i = 0; i < world->row_count; i++)
        world->rows[i].excuses += window_contains(sim->window, i + 1);
    for (int key = 0; key < KEYS; key++)
        world_advance_line(world, key);
    world_disconnect(world);
    end_term(sim);
    begin_term(sim);
}

static bool is_running(const struct world *world, int64_t xid)
{
    for (int i = 0; i < WRITERS; i++) {
        if (world->writers[i].transaction == xid)
            return !world->writers[i].ended;
    }
    return false;
}

/* A statement of its own, so writers can move between it and the read. */
static bool read_stands(struct simulation *sim)
{
    while (world_pick(&sim->world, 2))
        world_step_writer(&sim->world);
    bool stands = true;
    size_t count;
    cursor_watched_xids(sim->cursor, &count);
    while (count-- > 0) {
        size_t left;
        const int64_t xid = cursor_watched_xids(sim->cursor, &left)[count];
        if (!is_running(&sim->world, xid))
            stands &= !cursor_writer_ended(sim->cursor, xid);
    }
    return stands;
}

static void read_events(struct simulation *sim)
{
    struct world *world = &sim->world;
    const size_t room = window_room(sim->window).events;
    if (room == 0)
        return;
    const size_t limit = 1 + (size_t)world_pick(world, (int)room);
    int64_t ids[ROWS];
    size_t count = 0;
    for (int64_t id = 1; id <= world->row_count && count < limit; id++) {
        if (world->rows[id - 1].place == IN_EVENT && ranges_contain(cursor_ranges(sim->cursor), id))
            ids[count++] = id;
    }
    if (!read_stands(sim))
        return;
    for (size_t i = 0; i < count; i++) {
        const int64_t id = ids[i];
        const struct row *row = &world->rows[id - 1];
        const struct name key = name_of(row->key);
        struct event *event = make_event(id, name_of(row->message_id).text, name_of(row->exchange).text,
                                         row->key == NO_KEY ? NULL : key.text);
        event->on_hold = world->exchange_on_hold[row->exchange];
        event->expires_at_ms = row->expires_at;
        window_admit(sim->window, event, world_first_in_line(world, row->key));
    }
    cursor_advance(sim->cursor, ids, count, count < limit);
}

static void list_writers(struct simulation *sim)
{
    struct name names[WRITERS];
    struct open_writer listed[WRITERS];
    size_t count = 0;
    for (int i = 0; i < WRITERS; i++) {
        const int transaction = sim->world.writers[i].transaction;
        names[i] = name_of(transaction);
        /* The snapshot is a little older than the list, so a writer may end between them, or have no xid in it. */
        if (transaction)
            listed[count++] = (struct open_writer){names[i].text, world_pick(&sim->world, 4) ? transaction : 0};
    }
    cursor_note_writers(sim->cursor, listed, count);
}

static void move_row(struct world *world, const struct event *event)
{
    struct row *row = &world->rows[event->id - 1];
    PROMISE(world, row->place == IN_EVENT);
    row->due = false;
    if (event->outcome == OUTCOME_PUBLISHED) {
        PROMISE(world, row->arrivals > 0);
        row->place = PUBLISHED;
    } else if (event->outcome == OUTCOME_EXPIRED) {
        PROMISE(world, row->expires_at <= world->now);
        row->place = EXPIRED;
    } else if (event->outcome == OUTCOME_PARKED) {
        row->place = world->exchange_on_hold[row->exchange] ? IN_HOLD : IN_FOLLOWER;
        row->due = row->place == IN_FOLLOWER && row->key == NO_KEY;
    } else if (event->cause == CAUSE_NO_EXCHANGE) {
        PROMISE(world, world->exchange_was_missing[row->exchange]);
        row->place = IN_RETRY;
    } else {
        PROMISE(world, row->attempts < row->rejections);
        row->place = ++row->attempts % MAX_ATTEMPTS ? IN_RETRY : IN_REVIEW;
    }
}

static void record(struct simulation *sim)
{
    struct event *events[ROWS];
    const enum outcome outcome = (enum outcome)world_pick(&sim->world, OUTCOME_COUNT);
    const size_t count = window_take_outcomes(sim->window, outcome, events, 1 + (size_t)world_pick(&sim->world, 8));
    const bool busy = world_faults(&sim->world);
    for (size_t i = 0; i < count; i++) {
        if (!busy)
            move_row(&sim->world, events[i]);
        (busy ? window_put_back : window_forget)(sim->window, events[i]);
    }
}

/* As outbox.expire_waiting. */
static void expire_waiting(struct world *world)
{
    for (struct row *row = world->rows; row < world->rows + world->row_count; row++) {
        if (row->place >= IN_RETRY && row->place <= IN_HOLD && row->expires_at <= world->now) {
            row->place = EXPIRED;
            world_advance_line(world, row->key);
        }
    }
}

/* As outbox.lift_holds: the oldest few events of one hold, wherever they are in their lines. */
static void lift_hold(struct simulation *sim)
{
    struct world *world = &sim->world;
    const int exchange = world_pick(world, EXCHANGES);
    int count = world->exchange_on_hold[exchange] ? 0 : world_pick(world, 6);
    for (int64_t id = 1; id <= world->row_count && count > 0; id++) {
        struct row *row = &world->rows[id - 1];
        if (row->place == IN_HOLD && row->exchange == exchange) {
            row->place = IN_EVENT;
            cursor_revisit(sim->cursor, &id, 1);
            count--;
        }
    }
}

/* As outbox.release. A follower's own due time is left out, so each line moves on the window's word. */
static void release(struct simulation *sim)
{
    struct world *world = &sim->world;
    expire_waiting(world);
    for (char *key; window_take_finished_keys(sim->window, &key, 1); free(key))
        world_advance_line(world, (int)strtol(key, NULL, 10));

    for (int64_t id = 1; id <= world->row_count; id++) {
        struct row *head = &world->rows[id - 1];
        if (!head->due || (head->place != IN_RETRY && head->place != IN_FOLLOWER))
            continue;
        head->due = false;
        if (id > world_first_in_line(world, head->key)) {
            head->place = IN_FOLLOWER;
            continue;
        }
        int followers = head->place == IN_FOLLOWER ? world_pick(world, 6) : 0;
        for (int64_t next = id; next <= world->row_count; next++) {
            struct row *row = &world->rows[next - 1];
            if (row == head || (row->key == head->key && row->place == IN_FOLLOWER && followers-- > 0)) {
                row->place = IN_EVENT;
                cursor_revisit(sim->cursor, &next, 1);
            }
        }
    }
    lift_hold(sim);
}

static void trade(struct simulation *sim)
{
    struct event_queue events = TAILQ_HEAD_INITIALIZER(events);
    lanes_take_resolved(sim->lanes, &events);
    for (struct event *event; (event = event_queue_pop(&events));)
        window_resolve(sim->window, event);
    window_take_ready(sim->window, &events);
    lanes_add(sim->lanes, &events);
}

static void send_frame(struct simulation *sim)
{
    const struct step step = lanes_next(sim->lanes, sim->world.now);
    PROMISE(&sim->world, !step.event || !step.event->on_hold);
    PROMISE(&sim->world, !step.event || step.event->expires_at_ms > sim->world.now);
    if (step.kind != STEP_NONE)
        pipe_push(&sim->world.channels[step.channel].to_broker,
                  (struct frame){.kind = step.event ? PUBLISH : OPEN, .row = step.event ? (int)step.event->id - 1 : 0});
}

static void receive_frame(struct simulation *sim)
{
    const int number = 1 + world_pick(&sim->world, CHANNELS);
    struct channel *channel = &sim->world.channels[number];
    if (channel->to_relay.count == 0)
        return;
    const struct frame frame = pipe_take(&channel->to_relay, 0);
    const struct name message_id = name_of(sim->world.rows[frame.row].message_id);
    if (frame.kind == OPENED) {
        lanes_opened(sim->lanes, number);
    } else if (frame.kind == RETURN) {
        const struct span id = {message_id.text, strlen(message_id.text)};
        PROMISE(&sim->world, lanes_returned(sim->lanes, number, id, CAUSE_UNROUTABLE, "NO_ROUTE"));
    } else if (frame.kind == CLOSE) {
        lanes_closed(sim->lanes, number, frame.code, "");
        pipe_push(&channel->to_broker, (struct frame){.kind = CLOSE_OK});
    } else {
        lanes_confirmed(sim->lanes, number, frame.tag, frame.multiple, frame.kind == ACK);
    }
}

static bool all_settled(const struct world *world)
{
    int settled = 0;
    for (int i = 0; i < world->row_count; i++)
        settled += world->rows[i].place == ROLLED_BACK || world->rows[i].place >= PUBLISHED;
    return settled == ROWS;
}

static void simulate(unsigned seed)
{
    static void (*const RELAY_STEPS[])(struct simulation *) = {read_events,   list_writers,  record,     record,
                                                               release,       trade,         send_frame, send_frame,
                                                               receive_frame, receive_frame, crash};
    static void (*const WORLD_STEPS[])(struct world *) = {world_step_writer, world_step_operator, world_step_broker,
                                                          world_step_broker, world_step_broker};

    struct simulation *sim = xcalloc(1, sizeof *sim);
    struct world *world = &sim->world;
    world->random = world->seed = seed;
    world->fault_percent = world_pick(world, 4) * 8;
    sim->limit = (struct load){.events = (size_t)1 << world_pick(world, 7), .bytes = SIZE_MAX};
    begin_term(sim);

    /* Each seed neglects some steps, which lets queues build up in different places. */
    int neglect[COUNT_OF(RELAY_STEPS) + COUNT_OF(WORLD_STEPS)];
    for (size_t i = 0; i < COUNT_OF(neglect); i++)
        neglect[i] = world_pick(world, 3) ? 1 : 6;

    while (world->now++ % 64 || !all_settled(world)) {
        PROMISE(world, world->now < MAX_STEPS /* some event is stranded */);
        world->calm = world->now > STORMY_STEPS;
        const size_t choice = (size_t)world_pick(world, COUNT_OF(neglect));
        if (world_pick(world, neglect[choice]) != 0)
            continue;
        if (choice < COUNT_OF(RELAY_STEPS))
            RELAY_STEPS[choice](sim);
        else
            WORLD_STEPS[choice - COUNT_OF(RELAY_STEPS)](world);
    }
    end_term(sim);
    free(sim);
}

static unsigned from_environment(const char *name, unsigned fallback)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : fallback;
}

START_TEST(the_promises_hold_in_every_interleaving_tried)
{
    const unsigned first = from_environment("SIMULATION_SEED", 1);
    const unsigned count = from_environment("SIMULATION_SEEDS", getenv("SIMULATION_SEED") ? 1 : DEFAULT_SEEDS);
    for (unsigned seed = first; seed < first + count; seed++) {
        /* After a crash, Check reports the latest mark. */
        char mark[32];
        (void)snprintf(mark, sizeof mark, "SIMULATION_SEED=%u", seed);
        _mark_point(mark, 0);
        simulate(seed);
    }
}
END_TEST

TCase *simulation_tests(void)
{
    TCase *tests = tcase_create("simulation");
    tcase_add_test(tests, the_promises_hold_in_every_interleaving_tried);
    return tests;
}
