#include "http/metrics.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/version.h"
#include "ops/status.h"

/* Every label's value is a word of ours, so none needs escaping. */
struct family {
    FILE *out;
    const char *name;
};

static struct family begin(FILE *out, const char *type, const char *name, const char *help)
{
    (void)fprintf(out, "# HELP outbox_%s %s\n# TYPE outbox_%s %s\n", name, help, name, type);
    return (struct family){out, name};
}

static void put(struct family family, double value)
{
    (void)fprintf(family.out, "outbox_%s %.15g\n", family.name, value);
}

static void put_labelled(struct family family, const char *label, const char *word, double value)
{
    (void)fprintf(family.out, "outbox_%s{%s=\"%s\"} %.15g\n", family.name, label, word, value);
}

static void render_state(FILE *out, struct relay *relay)
{
    const enum broker_state broker = relay_broker_status(relay).state;
    put_labelled(begin(out, "gauge", "relay_info", "The relay's version."), "version", RELAY_VERSION, 1);
    put(begin(out, "gauge", "leader", "Whether this relay is the one that publishes."), relay_is_leading(relay));
    put(begin(out, "gauge", "database_up", "Whether PostgreSQL answers this relay."), relay_reaches_database(relay));
    put(begin(out, "gauge", "broker_up", "Whether this relay is connected to RabbitMQ."),
        broker == BROKER_CONNECTED || broker == BROKER_BLOCKED);
    put(begin(out, "gauge", "broker_blocked", "Whether an alarm keeps RabbitMQ from taking messages."),
        broker == BROKER_BLOCKED);
}

/* Returns how many were published. */
static double render_delays(FILE *out, const struct counters *counters)
{
    begin(out, "histogram", "delay_seconds", "From when an event was due until the broker confirmed it.");
    double events = 0;
    for (size_t i = 0; i < DELAY_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (DELAY_BOUNDS_MS[i] != INT64_MAX)
            (void)snprintf(bound, sizeof bound, "%g", (double)DELAY_BOUNDS_MS[i] / 1000);
        events += (double)counters->published[i];
        put_labelled((struct family){out, "delay_seconds_bucket"}, "le", bound, events);
    }
    put((struct family){out, "delay_seconds_sum"}, (double)counters->total_delay_ms / 1000);
    put((struct family){out, "delay_seconds_count"}, events);
    return events;
}

static void render_counters(FILE *out, const struct counters *counters)
{
    const double published = render_delays(out, counters);
    put(begin(out, "counter", "published_total", "Events confirmed and recorded."), published);
    put(begin(out, "counter", "expired_total", "Events read and found expired."), (double)counters->expired);
    const struct family failed = begin(out, "counter", "failed_attempts_total", "Attempts to publish that failed.");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        put_labelled(failed, "cause", cause_name(cause), (double)counters->failed[cause]);
    put(begin(out, "counter", "sent_to_review_total", "Events that this relay gave up publishing."),
        (double)counters->sent_to_review);
    put(begin(out, "counter", "inbox_received_total", "Deliveries taken for the inbox, duplicates included."),
        (double)counters->received);
    put(begin(out, "counter", "dead_letters_total", "Messages taken from dead-letter queues."),
        (double)counters->dead_letters);
}

static double figure(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void render_sample(FILE *out, const json_t *status)
{
    static const char *const STATES[] = {"pending", "scheduled", "retrying", "behind_key", "held"};
    const json_t *totals = json_object_get(status, "totals");
    const struct family backlog = begin(out, "gauge", "backlog_events", "Undelivered events, apart from review.");
    for (size_t i = 0; i < COUNT_OF(STATES); i++)
        put_labelled(backlog, "state", STATES[i], figure(totals, STATES[i]));
    put(begin(out, "gauge", "backlog_age_seconds", "How long the oldest event that could be published has been due."),
        figure(totals, "lag"));
    put(begin(out, "gauge", "review_events", "Events that wait for an operator."), figure(totals, "review"));

    const struct family health =
        begin(out, "gauge", "health_level", "Each check of outbox.health: 0 ok, 1 notice, 2 warning, 3 critical.");
    size_t i;
    const json_t *check;
    json_array_foreach (json_object_get(status, "health"), i, check)
        put_labelled(health, "check", json_string_value(json_object_get(check, "check")), level_of(check));
}

char *metrics_render(struct relay *relay)
{
    char *text;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));
    render_state(out, relay);
    render_counters(out, &relay->counters);
    json_t *status = relay_sample(relay);
    if (status)
        render_sample(out, status);
    json_decref(status);
    (void)fclose(out);
    return text;
}
