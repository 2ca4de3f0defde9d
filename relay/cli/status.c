#include "ops/status.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/findings.h"
#include "cli/output.h"

enum { DEFAULT_INTERVAL_MS = 2000, SHORTEST_INTERVAL_MS = 100 };

static void label(const char *text)
{
    output_styled(STYLE_BOLD, "%-10s", text);
}

static void print_relays(const json_t *relays)
{
    label("Relays");
    if (json_array_size(relays) == 0)
        output_line("none");
    for (size_t i = 0; i < json_array_size(relays); i++) {
        const json_t *relay = json_array_get(relays, i);
        output_line("%*s%-8s %s, version %s, broker %s, seen %s ago", i ? 10 : 0, "", text_of(relay, "role"),
                    text_of(relay, "name"), text_of(relay, "version"), text_of(relay, "broker_state"),
                    output_age(json_number_value(json_object_get(relay, "silent_for"))).text);
    }
}

static void print_totals(const json_t *totals)
{
    label("Events");
    output_line("%s%lld pending, %lld scheduled, %lld retrying, %lld behind their key, %lld on hold, %lld in review",
                json_is_true(json_object_get(totals, "exact")) ? "" : "about ", number_of(totals, "pending"),
                number_of(totals, "scheduled"), number_of(totals, "retrying"), number_of(totals, "behind_key"),
                number_of(totals, "held"), number_of(totals, "review"));
    label("Lag");
    output_line("%s", output_age(json_number_value(json_object_get(totals, "lag"))).text);
}

/* The lowest bar is for zero alone, so that a trickle shows beside a flood. */
static void print_sparkline(const char *title, const json_t *minutes, const char *key, const char *unit)
{
    static const char *const BARS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    long long peak = 0;
    for (size_t i = 0; i < json_array_size(minutes); i++)
        peak = MAX(peak, number_of(json_array_get(minutes, i), key));

    label(title);
    for (size_t i = 0; i < json_array_size(minutes); i++) {
        const json_t *minute = json_array_get(minutes, i);
        const long long value = number_of(minute, key);
        const char *bar = BARS[value > 0 && peak > 0 ? 1 + value * 6 / peak : 0];
        output_styled(STYLE_PLAIN, "%s", json_is_null(json_object_get(minute, key)) ? " " : bar);
    }
    output_line(" peak %lld%s", peak, unit);
}

static void print_screen(const json_t *status)
{
    const json_t *minutes = json_object_get(status, "minutes");
    char *time = output_cell(status, "at", CELL_TIME);
    print_level(level_of(status));
    output_line("  database %s at %s", text_of(status, "database"), time);
    free(time);
    output_newline();
    print_relays(json_object_get(status, "relays"));
    print_totals(json_object_get(status, "totals"));
    output_newline();
    print_sparkline("Published", minutes, "published", "/min");
    print_sparkline("Failed", minutes, "failed_attempts", "/min");
    print_sparkline("Backlog", minutes, "backlog", "");
    output_line("%10s%-57s%s", "", "an hour ago", "now");
    if (level_of(status) == LEVEL_OK)
        return;
    output_newline();
    print_findings(json_object_get(status, "health"), false);
    output_line("'outbox-relay doctor' says what to do.");
}

static void show(struct invocation *call, json_t *status)
{
    call->exit_code = exit_code_for(level_of(status));
    if (call->json) {
        output_json(status);
    } else {
        print_screen(status);
        json_decref(status);
    }
}

/* It outlasts the outage that someone is watching for. */
static bool watch(struct invocation *call, int64_t interval_ms)
{
    for (;;) {
        struct error err;
        json_t *status =
            call->db || invocation_open_database(call, "status", &err) ? status_read(call->db, &err) : NULL;
        if (!call->json)
            (void)fputs(isatty(STDOUT_FILENO) ? "\033[H\033[2J" : "\n", stdout);
        if (status)
            show(call, status);
        else if (call->json)
            output_json(json_pack("{ssss}", "level", "critical", "error", err.message));
        else
            output_line("%s", err.message);
        if (!status) {
            db_close(call->db);
            call->db = NULL;
        }
        if (fflush(stdout) != 0)
            return true;
        clock_sleep_ms(interval_ms);
    }
}

static bool status(struct invocation *call, struct error *err)
{
    int64_t interval_ms = DEFAULT_INTERVAL_MS;
    if (!option_duration(&call->arguments, OPTION_INTERVAL, &interval_ms, err))
        return false;
    if (call->arguments.option[OPTION_WATCH] || call->arguments.option[OPTION_INTERVAL])
        return watch(call, MAX(interval_ms, SHORTEST_INTERVAL_MS));
    json_t *current = invocation_open_database(call, "status", err) ? status_read(call->db, err) : NULL;
    if (current)
        show(call, current);
    return current != NULL;
}

const struct command STATUS = {
    .path = "status",
    .summary = "Show the relays, the backlog and the last hour on one screen",
    .details = "It exits with 0 when all is well, 1 for a warning, 2 for something critical, and 69 if the database\n"
               "cannot be reached. Counts above 20,000 are estimates; outbox.backlog has the exact ones.",
    .examples = "outbox-relay status --watch\noutbox-relay status > /dev/null || page-someone",
    .options = WITH(WATCH) | WITH(INTERVAL) | WITH(JSON),
    .needs = NEEDS_SETTINGS,
    .run = status,
};
