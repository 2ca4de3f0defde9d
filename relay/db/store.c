#include "db/store.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

/* From COLUMN_TEXTS on, the columns are in the order of enum event_text. */
static const char FETCH[] =
    "SELECT id, enqueued_at, due_since, size, charged_attempts, was_refused, on_hold, is_probe, life_ms, priority, "
    "payload_bytes, message_id, exchange, routing_key, ordering_key, type, content_type, content_encoding, "
    "correlation_id, reply_to, headers, properties, payload FROM outbox.fetch($1, $2, $3, $4, $5)";
enum {
    COLUMN_ID,
    COLUMN_ENQUEUED_AT,
    COLUMN_DUE_SINCE,
    COLUMN_SIZE,
    COLUMN_CHARGED_ATTEMPTS,
    COLUMN_WAS_REFUSED,
    COLUMN_ON_HOLD,
    COLUMN_IS_PROBE,
    COLUMN_LIFE_MS,
    COLUMN_PRIORITY,
    COLUMN_PAYLOAD_BYTES,
    COLUMN_TEXTS,
};

static struct event *read_event(const struct pg_result *rows, size_t row, int64_t asked_at_ms)
{
    struct span texts[EVENT_TEXT_COUNT];
    for (int i = 0; i < EVENT_TEXT_COUNT; i++)
        texts[i] = rows_span(rows, row, COLUMN_TEXTS + i);
    const bool is_json = texts[EVENT_PAYLOAD].bytes != NULL;
    if (!is_json)
        texts[EVENT_PAYLOAD] = rows_span(rows, row, COLUMN_PAYLOAD_BYTES);

    struct event *event = event_new(texts);
    event->id = rows_int(rows, row, COLUMN_ID, 0);
    /* Unsigned, because 'infinity' is the largest number. It wraps back in enqueue_time. */
    event->enqueued_at_us = (int64_t)((uint64_t)rows_int(rows, row, COLUMN_ENQUEUED_AT, 0) + POSTGRES_EPOCH_US);
    event->due_since_us = rows_int(rows, row, COLUMN_DUE_SINCE, 0) + POSTGRES_EPOCH_US;
    event->size = (uint32_t)rows_int(rows, row, COLUMN_SIZE, 0);
    event->charged_attempts = (int)rows_int(rows, row, COLUMN_CHARGED_ATTEMPTS, 0);
    event->suspect = rows_bool(rows, row, COLUMN_WAS_REFUSED);
    event->on_hold = rows_bool(rows, row, COLUMN_ON_HOLD);
    event->is_probe = rows_bool(rows, row, COLUMN_IS_PROBE);
    event->priority = (int)rows_int(rows, row, COLUMN_PRIORITY, -1);
    const int64_t life_ms = rows_int(rows, row, COLUMN_LIFE_MS, NEVER);
    if (life_ms != NEVER)
        event->expires_at_ms = asked_at_ms + life_ms;
    if (!event->text[EVENT_CONTENT_TYPE])
        event->text[EVENT_CONTENT_TYPE] = is_json ? "application/json" : "application/octet-stream";
    return event;
}

/* It needs no common snapshot with the read: only the leader adds to a line, and on this connection. */
static bool look_up_lines(const struct store *store, struct batch *batch, struct error *err)
{
    struct params params = {0};
    params_array(&params, PARAM_TEXT, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        params_element_text(&params, batch->events[i]->text[EVENT_ORDERING_KEY]);
    struct pg_result *rows =
        db_call_often(store->db, "SELECT key_position, first_id FROM outbox.lines_ahead($1)", &params, err);
    for (size_t row = 0; rows && row < rows_count(rows); row++)
        batch->first_aside_ids[rows_int(rows, row, 0, 1) - 1] = rows_int(rows, row, 1, NONE_ASIDE);
    return rows_free(rows);
}

static void list_ranges(struct params *params, const struct ranges *ids)
{
    const size_t count = ids->count;
    const struct id_range *ranges = ids->range;
    params_array(params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        params_element_int(params, ranges[i].first);
    params_array(params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        params_element_int(params, ranges[i].last);
}

static void drop_batch(struct batch *batch)
{
    while (batch->count > 0)
        event_free(batch->events[--batch->count]);
    batch->complete = false;
}

static bool ask_after_writers(const struct store *store, struct cursor *cursor, struct batch *batch, struct error *err)
{
    size_t count;
    const int64_t *xids = cursor_watched_xids(cursor, &count);
    if (count == 0)
        return true;
    struct params params = {0};
    params_array(&params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        params_element_int(&params, xids[i]);
    struct pg_result *rows = db_call_often(store->db, "SELECT outbox.ended_writers($1)", &params, err);
    for (size_t row = 0; rows && row < rows_count(rows); row++) {
        if (cursor_writer_ended(cursor, rows_int(rows, row, 0, 0)))
            drop_batch(batch);
    }
    return rows_free(rows);
}

bool store_fetch(const struct store *store, struct cursor *cursor, struct load limit, bool any_lines,
                 struct batch *batch, struct error *err)
{
    struct params params = {0};
    params_int(&params, store->epoch);
    list_ranges(&params, cursor_ranges(cursor));
    params_int(&params, (int64_t)limit.events);
    params_int(&params, (int64_t)limit.bytes);
    const int64_t asked_at_ms = clock_now_ms();
    struct pg_result *rows = db_call_often(store->db, FETCH, &params, err);
    if (!rows)
        return false;

    size_t bytes = 0;
    bool any_keys = false;
    bool ascending = true;
    batch->count = rows_count(rows);
    for (size_t i = 0; i < batch->count; i++) {
        const struct event *event = batch->events[i] = read_event(rows, i, asked_at_ms);
        batch->ids[i] = event->id;
        batch->first_aside_ids[i] = NONE_ASIDE;
        bytes += event->size;
        any_keys |= event->text[EVENT_ORDERING_KEY] != NULL;
        ascending &= i == 0 || batch->ids[i - 1] < event->id;
    }
    batch->complete = batch->count < limit.events && bytes < limit.bytes;
    rows_free(rows);

    if (!ascending)
        error_set(err, ERROR_OTHER, "outbox.fetch returned events out of order");
    else if ((!any_lines || !any_keys || look_up_lines(store, batch, err)) &&
             ask_after_writers(store, cursor, batch, err))
        return true;
    drop_batch(batch);
    return false;
}

bool store_list_writers(const struct store *store, struct cursor *cursor, struct error *err)
{
    struct pg_result *rows = db_call(store->db, "SELECT name, xid FROM outbox.open_writers()", NULL, err);
    if (!rows)
        return false;
    struct open_writer *writers = xcalloc(rows_count(rows), sizeof *writers);
    for (size_t i = 0; i < rows_count(rows); i++)
        writers[i] = (struct open_writer){rows_text(rows, i, 0), rows_int(rows, i, 1, 0)};
    cursor_note_writers(cursor, writers, rows_count(rows));
    free(writers);
    return rows_free(rows);
}

static bool take_ids(struct pg_result *rows, struct id_list *list)
{
    if (!rows)
        return false;
    list->count = rows_count(rows);
    list->ids = xcalloc(list->count, sizeof *list->ids);
    for (size_t i = 0; i < list->count; i++)
        list->ids[i] = rows_int(rows, i, 0, 0);
    return rows_free(rows);
}

bool store_ids_between(const struct store *store, struct id_range range, size_t max, struct id_list *found,
                       struct error *err)
{
    struct params params = {0};
    params_int(&params, range.first);
    params_int(&params, range.last);
    params_int(&params, (int64_t)max);
    return take_ids(db_call_often(store->db, "SELECT outbox.ids_between($1, $2, $3)", &params, err), found);
}

/* As the database has it. */
static int64_t enqueue_time(const struct event *event)
{
    return (int64_t)((uint64_t)event->enqueued_at_us - POSTGRES_EPOCH_US);
}

bool store_settle(const struct store *store, struct event *const *events, size_t count, enum outcome outcome,
                  int64_t *delays_ms, struct error *err)
{
    struct ranges ids = {0};
    int64_t latest_enqueue = INT64_MIN;
    int64_t mean_us = 0;
    int64_t earliest_us = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        ranges_append(&ids, events[i]->id, events[i]->id);
        latest_enqueue = MAX(latest_enqueue, enqueue_time(events[i]));
        mean_us += events[i]->due_since_us / (int64_t)count;
        earliest_us = MIN(earliest_us, events[i]->due_since_us);
    }

    struct params params = {0};
    params_int(&params, store->epoch);
    list_ranges(&params, &ids);
    ranges_clear(&ids);
    params_timestamp(&params, latest_enqueue);
    params_text(&params, outcome == OUTCOME_PUBLISHED ? "published" : "expired");
    db_params_label(store->db, &params, store->relay_name);
    params_timestamp(&params, mean_us - POSTGRES_EPOCH_US);
    params_timestamp(&params, earliest_us - POSTGRES_EPOCH_US);
    const int64_t asked_at_ms = clock_now_ms();
    struct pg_result *rows = db_call_often(
        store->db, "SELECT pg_catalog.now() FROM outbox.settle($1, $2, $3, $4, $5, $6, $7, $8)", &params, err);
    if (!rows)
        return false;
    const int64_t asked_at_us = rows_int(rows, 0, 0, 0) + POSTGRES_EPOCH_US;
    for (size_t i = 0; i < count; i++)
        delays_ms[i] = (asked_at_us - events[i]->due_since_us) / 1000 - (asked_at_ms - events[i]->resolved_at_ms);
    return rows_free(rows);
}

/* The three parameters with which setting events aside starts. */
static struct params list_events(const struct store *store, struct event *const *events, size_t count)
{
    struct params params = {0};
    params_int(&params, store->epoch);
    params_array(&params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        params_element_int(&params, events[i]->id);
    params_array(&params, PARAM_TIMESTAMP, count);
    for (size_t i = 0; i < count; i++)
        params_element_int(&params, enqueue_time(events[i]));
    return params;
}

bool store_fail(const struct store *store, struct event *const *events, const int64_t *delays_ms, size_t count,
                struct error *err)
{
    struct params params = list_events(store, events, count);
    params_array(&params, PARAM_TEXT, count);
    for (size_t i = 0; i < count; i++)
        params_element_text(&params, cause_name(events[i]->cause));
    params_array(&params, PARAM_TEXT, count);
    for (size_t i = 0; i < count; i++) {
        char *reason = db_storable(store->db, events[i]->reason);
        params_element_text(&params, reason);
        free(reason);
    }
    params_array(&params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++) {
        if (delays_ms[i] == BACKOFF_GIVE_UP)
            params_element_text(&params, NULL);
        else
            params_element_int(&params, delays_ms[i]);
    }
    db_params_label(store->db, &params, store->relay_name);
    return rows_free(db_call(store->db, "SELECT outbox.fail($1, $2, $3, $4, $5, $6, $7)", &params, err));
}

bool store_park(const struct store *store, struct event *const *events, size_t count, struct error *err)
{
    struct params params = list_events(store, events, count);
    return rows_free(db_call(store->db, "SELECT outbox.park($1, $2, $3)", &params, err));
}

bool store_stall(const struct store *store, int64_t event_id, struct error *err)
{
    struct params params = {0};
    params_int(&params, store->epoch);
    params_int(&params, event_id);
    db_params_label(store->db, &params, store->relay_name);
    return rows_free(db_call(store->db, "SELECT outbox.stall($1, $2, $3)", &params, err));
}

bool store_outlook(const struct store *store, struct outlook *outlook, struct error *err)
{
    struct pg_result *rows =
        db_call_often(store->db, "SELECT next_due_ms, any_lines, all_paused, recalls FROM outbox.outlook()", NULL, err);
    if (rows)
        *outlook = (struct outlook){.next_due_in_ms = rows_int(rows, 0, 0, NEVER),
                                    .any_lines = rows_bool(rows, 0, 1),
                                    .all_paused = rows_bool(rows, 0, 2),
                                    .recalls = rows_int(rows, 0, 3, 0)};
    return rows_free(rows);
}

bool store_release(const struct store *store, char *const *ready_keys, size_t key_count, struct load limit,
                   struct id_list *released, struct error *err)
{
    struct params params = {0};
    params_int(&params, store->epoch);
    params_array(&params, PARAM_TEXT, key_count);
    for (size_t i = 0; i < key_count; i++)
        params_element_text(&params, ready_keys[i]);
    params_int(&params, (int64_t)limit.events);
    params_int(&params, (int64_t)limit.bytes);
    db_params_label(store->db, &params, store->relay_name);
    return take_ids(db_call(store->db, "SELECT outbox.release($1, $2, $3, $4, $5)", &params, err), released);
}
