#include "http/api.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "ops/review.h"
#include "ops/status.h"

enum { MAX_IDS = 1000, SHOWN = 100, LOG_SHOWN = 15 };

struct job {
    struct db *db;
    enum review_action action;
    struct filter filter;
    struct author author;
    struct edit edit;
};

struct api_call {
    const char *name;
    char *(*run)(const struct job *job, struct error *err);
    enum review_action action;
};

static char *dump(json_t *value)
{
    char *text = value ? must(json_dumps(value, JSON_COMPACT)) : NULL;
    json_decref(value);
    return text;
}

static char *call_status(const struct job *job, struct error *err)
{
    return dump(status_read(job->db, err));
}

static char *call_groups(const struct job *job, struct error *err)
{
    return review_groups(job->db, &job->filter, SHOWN, err);
}

static char *call_list(const struct job *job, struct error *err)
{
    return review_list(job->db, &job->filter, SHOWN, err);
}

static char *call_show(const struct job *job, struct error *err)
{
    return review_show(job->db, &job->filter, err);
}

static char *call_log(const struct job *job, struct error *err)
{
    return review_log(job->db, &job->filter, LOG_SHOWN, err);
}

/* The page acts on these ids in batches, and so on the very events that the operator agreed to. */
static char *call_select(const struct job *job, struct error *err)
{
    struct selection selection;
    if (!review_select(job->db, &job->filter, false, INT64_MAX, &selection, err))
        return NULL;
    json_t *ids = json_array();
    for (size_t i = 0; i < selection.count; i++)
        json_array_append_new(ids, json_integer(selection.ids[i]));
    selection_clear(&selection);
    return dump(ids);
}

static bool add_skipped(json_t *skipped, char *text)
{
    const bool ok = text != NULL;
    if (ok) {
        json_t *more = json_loads(text, 0, NULL);
        json_array_extend(skipped, more);
        json_decref(more);
    }
    free(text);
    return ok;
}

/* Returns {name, note} for each event that it could not act on. */
static char *call_action(const struct job *job, struct error *err)
{
    const bool discarded = job->action == REVIEW_RESTORE;
    struct selection selection;
    if (job->filter.id_count == 0) {
        error_set(err, ERROR_INPUT, "an action needs ids");
        return NULL;
    }
    if (!review_select(job->db, &job->filter, discarded, MAX_IDS, &selection, err))
        return NULL;

    json_t *skipped = json_array();
    bool ok = add_skipped(skipped, review_absent(job->db, &job->filter, discarded, &selection, err));
    for (size_t first = 0, count; ok && (count = selection_batch(&selection, first, MAX_IDS)); first += count)
        ok = add_skipped(skipped,
                         review_act(job->db, job->action, selection.ids + first, count, &job->edit, &job->author, err));
    selection_clear(&selection);
    if (ok)
        return dump(skipped);
    json_decref(skipped);
    return NULL;
}

static const struct api_call CALLS[] = {
    {"status", call_status},
    {"groups", call_groups},
    {"list", call_list},
    {"show", call_show},
    {"log", call_log},
    {"select", call_select},
    {"retry", call_action, REVIEW_RETRY},
    {"discard", call_action, REVIEW_DISCARD},
    {"restore", call_action, REVIEW_RESTORE},
    {"edit", call_action, REVIEW_EDIT},
};

const struct api_call *api_call_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        if (strcmp(name, CALLS[i].name) == 0)
            return &CALLS[i];
    }
    return NULL;
}

/* They come as text, since JavaScript's numbers lack the digits. */
static bool read_ids(const json_t *ids, struct filter *filter, struct error *err)
{
    bool ok = !ids || (json_is_array(ids) && json_array_size(ids) <= MAX_IDS);
    for (; ok && filter->id_count < json_array_size(ids); filter->id_count++) {
        const char *text = json_string_value(json_array_get(ids, filter->id_count));
        char *end = NULL;
        errno = 0;
        filter->ids[filter->id_count] = text ? strtoll(text, &end, 10) : 0;
        ok = text && end != text && !*end && errno == 0;
    }
    return ok || error_set(err, ERROR_INPUT, "ids must be a list of at most %d numbers, each as a string", MAX_IDS);
}

char *api_run(const struct api_call *call, struct db *db, const char *actor, json_t *input, struct error *err)
{
    int64_t ids[MAX_IDS];
    const char *message_id = NULL;
    struct job job = {db, call->action, {.ids = ids, .message_ids = &message_id}, {actor}};
    struct filter *filter = &job.filter;
    struct edit *edit = &job.edit;
    json_t *listed = NULL;
    json_error_t problem;
    if (json_unpack_ex(input, &problem, JSON_STRICT, "{s?o s?s s?{s?s s?s s?s s?s} s?{s?s s?s s?s s?s s?s} s?s}", "ids",
                       &listed, "message_id", &message_id, "group", "source", &filter->source, "cause", &filter->cause,
                       "exchange", &filter->exchange, "routing_key", &filter->exact_routing_key, "changes", "exchange",
                       &edit->exchange, "routing_key", &edit->routing_key, "headers", &edit->headers, "payload",
                       &edit->payload, "payload_base64", &edit->payload_base64, "reason", &job.author.reason) != 0) {
        error_set(err, ERROR_INPUT, "the request is not understood: %s", problem.text);
        return NULL;
    }
    filter->message_id_count = message_id != NULL;
    return read_ids(listed, filter, err) ? call->run(&job, err) : NULL;
}
