#include "cli/bulk.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/selector.h"

enum { BATCH = 1000, BATCHES_PER_SECOND = 10, LOG_PROGRESS_MS = 2000, NOTES_SHOWN = 10 };

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal)
{
    (void)signal;
    interrupted = 1;
}

static bool confirm(const struct invocation *call, const struct bulk *bulk, struct error *err)
{
    if (call->arguments.option[OPTION_YES] || selector_names_events(call))
        return true;
    const char *s = plural((long long)bulk->matched);
    if (!isatty(STDIN_FILENO))
        return error_set(err, ERROR_USAGE, "this would %s %zu event%s, and there is no terminal to ask; add --yes",
                         bulk->verb, bulk->matched, s);
    char answer[64] = "";
    (void)fprintf(stderr, "Really %s %zu event%s? [y/N] ", bulk->verb, bulk->matched, s);
    if (fgets(answer, sizeof answer, stdin) &&
        (strcasecmp(text_trim(answer), "y") == 0 || strcasecmp(answer, "yes") == 0))
        return true;
    return error_set(err, ERROR_INTERRUPTED, "nothing was done");
}

static void show_progress(const struct bulk *bulk, int64_t *logged_at_ms)
{
    if (isatty(STDERR_FILENO)) {
        (void)fprintf(stderr, "\r%zu of %zu", bulk->handled, bulk->matched);
    } else if (clock_now_ms() - *logged_at_ms >= LOG_PROGRESS_MS) {
        (void)fprintf(stderr, "%zu of %zu\n", bulk->handled, bulk->matched);
        *logged_at_ms = clock_now_ms();
    }
}

/* Each batch commits by itself, so stopping between two leaves nothing half done. */
static bool run_batches(struct bulk *bulk, int64_t rate, struct error *err)
{
    const struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);

    const size_t batch = (size_t)MIN(MAX(rate / BATCHES_PER_SECOND, 1), BATCH);
    int64_t logged_at_ms = clock_now_ms();
    bool ok = true;
    for (size_t before = SIZE_MAX; ok && bulk->handled < bulk->matched && bulk->handled != before;) {
        const int64_t started_ms = clock_now_ms();
        before = bulk->handled;
        ok = interrupted ? error_set(err, ERROR_INTERRUPTED, "interrupted; the rest is untouched")
                         : bulk->batch(bulk, MIN(batch, bulk->matched - bulk->handled), err);
        show_progress(bulk, &logged_at_ms);
        if (ok && !interrupted && bulk->handled < bulk->matched)
            clock_sleep_ms(started_ms + (int64_t)(bulk->handled - before) * 1000 / rate - clock_now_ms());
    }
    if (isatty(STDERR_FILENO))
        (void)fputs("\r\033[K", stderr);
    return ok;
}

static void print_result(const struct invocation *call, const struct bulk *bulk, size_t done, bool dry_run)
{
    const size_t skipped = json_array_size(bulk->skipped);
    if (call->json) {
        output_json(json_pack("{sssbsIsIsO}", "action", bulk->verb, "dry_run", dry_run, "matched",
                              (json_int_t)bulk->matched, "done", (json_int_t)done, "skipped", bulk->skipped));
        return;
    }
    for (size_t i = 0; i < MIN(skipped, NOTES_SHOWN); i++) {
        const json_t *item = json_array_get(bulk->skipped, i);
        output_line("%s: %s", text_of(item, "name"), text_of(item, "note"));
    }
    if (skipped > NOTES_SHOWN)
        output_line("... and %zu more.", skipped - NOTES_SHOWN);
    if (dry_run)
        output_line("Would %s %zu event%s.", bulk->verb, bulk->matched, plural((long long)bulk->matched));
    else
        output_line("%s %zu event%s.", bulk->participle, done, plural((long long)done));
}

bool bulk_run(const struct invocation *call, struct bulk *bulk, struct error *err)
{
    const bool dry_run = call->arguments.option[OPTION_DRY_RUN] != NULL;
    const size_t skipped_before = json_array_size(bulk->skipped);
    int64_t rate = INT32_MAX;
    bool ok = option_count(&call->arguments, OPTION_RATE, &rate, err) &&
              (dry_run || bulk->matched == 0 || confirm(call, bulk, err));
    if (ok) {
        ok = dry_run || run_batches(bulk, rate, err);
        const size_t skipped = json_array_size(bulk->skipped);
        print_result(call, bulk, bulk->handled - (skipped - skipped_before), dry_run);
        if (ok && skipped > 0)
            ok = error_set(err, ERROR_INPUT, "%zu event%s skipped", skipped, plural((long long)skipped));
    }
    json_decref(bulk->skipped);
    return ok;
}
