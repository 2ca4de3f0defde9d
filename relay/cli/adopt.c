#include "ops/adopt.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/output.h"
#include "cli/patience.h"
#include "db/schema.h"

#define MAPPING_OPTIONS (WITH(TO) | WITH(PRESET) | WITH(UNSENT) | WITH(ORDER_BY) | WITH(THEN))

static bool map_field(json_t *mapping, const char *word, struct error *err)
{
    const char *equals = strchr(word, '=');
    if (!equals || equals == word || !equals[1])
        return error_set(err, ERROR_USAGE, "'%s' is not FIELD=COLUMN or FIELD=EXPRESSION", word);
    return json_object_setn_new(mapping, word, (size_t)(equals - word), json_string(equals + 1)) == 0 ||
           error_set(err, ERROR_USAGE, "'%s' is not UTF-8", word);
}

static bool map_exchange(json_t *mapping, const char *name, struct error *err)
{
    char *word;
    size_t length;
    FILE *out = must(open_memstream(&word, &length));
    (void)fputs(strchr(name, '\\') ? "exchange=E'" : "exchange='", out);
    for (; *name; name++)
        (void)fprintf(out, "%c%.*s", *name, *name == '\'' || *name == '\\', name);
    (void)fputc('\'', out);
    (void)fclose(out);
    const bool ok = map_field(mapping, word, err);
    free(word);
    return ok;
}

static char *write_script(const struct invocation *call, struct error *err)
{
    const char *const *option = call->arguments.option;
    char *const *words = call->arguments.words;
    if (option[OPTION_UNDO])
        return adopt_undo_script(call->db, words[0], err);

    json_t *mapping = option[OPTION_PRESET] ? adopt_preset(option[OPTION_PRESET], err) : json_object();
    bool ok = mapping && (!option[OPTION_TO] || map_exchange(mapping, option[OPTION_TO], err));
    for (int i = 1; ok && i < call->arguments.word_count; i++) {
        ok = option[OPTION_TO] && strncmp(words[i], "exchange=", strlen("exchange=")) == 0
                 ? error_set(err, ERROR_USAGE, "give only one of --to and exchange=COLUMN")
                 : map_field(mapping, words[i], err);
    }
    if (ok && !json_object_get(mapping, "exchange"))
        ok = error_set(err, ERROR_USAGE, "say where the events go, with --to EXCHANGE or exchange=COLUMN");

    const struct adoption adoption = {words[0], mapping, option[OPTION_UNSENT], option[OPTION_ORDER_BY],
                                      option[OPTION_THEN]};
    char *script = ok ? adopt_script(call->db, &adoption, err) : NULL;
    json_decref(mapping);
    return script;
}

static bool carry_out(const struct invocation *call, const char *script, int64_t *taken_over, struct error *err)
{
    struct patience patience;
    if (!patience_begin(&patience, call, err))
        return false;
    db_cancel_when_killed(call->db);
    while (!adopt_run(call->db, script, taken_over, err)) {
        if (!patience_holds(&patience, "the table", err))
            return false;
    }
    return true;
}

static void report_adoption(const char *table, int64_t taken_over)
{
    output_line("Each row inserted into %s is published.", table);
    if (taken_over < 0)
        output_line("It was adopted before, so its mapping and --then were replaced, and no rows were taken over.");
    else
        output_line("Took over %lld event%s from the rows that were there.", (long long)taken_over, plural(taken_over));
}

static bool adopt(struct invocation *call, struct error *err)
{
    const struct arguments *arguments = &call->arguments;
    const bool undo = arguments->option[OPTION_UNDO] != NULL;
    const bool print = arguments->option[OPTION_PRINT] != NULL;
    if (arguments->word_count == 0)
        return error_set(err, ERROR_USAGE, "name the table");
    if (undo && (arguments->word_count > 1 || (arguments_given(arguments) & MAPPING_OPTIONS)))
        return error_set(err, ERROR_USAGE, "--undo takes only the table");
    /* Without a timeout, since there may be many rows to take over. */
    if (!(call->db = db_open(&call->settings->database, "adopt", 0, err)) || !schema_check(call->db, err))
        return false;

    char *script = write_script(call, err);
    int64_t taken_over = -1;
    const bool ok = script && (print || carry_out(call, script, &taken_over, err));
    if (ok && call->json)
        output_json(json_pack("{sssbso}", "sql", script, "done", !print, "taken_over",
                              taken_over < 0 ? json_null() : json_integer(taken_over)));
    else if (ok && print)
        (void)fputs(script, stdout);
    else if (ok && undo)
        output_line("Rows inserted into %s are no longer published.", arguments->words[0]);
    else if (ok)
        report_adoption(arguments->words[0], taken_over);
    free(script);
    return ok;
}

const struct command ADOPT = {
    .path = "adopt",
    .args = "TABLE [FIELD=COLUMN...]",
    .summary = "Publish from an outbox table that the application already writes to",
    .details = "It adds a trigger that enqueues each inserted row, in the same transaction. Map routing_key, payload,\n"
               "and any other field of outbox.event to a column or an SQL expression. where=CONDITION picks the rows\n"
               "that are events, and each=SET makes an event of each \"item\" of a row. Run it as the table's owner,\n"
               "once the old publisher has stopped. Running it again only replaces the mapping.",
    .examples = "outbox-relay adopt outboxevent --preset debezium --to events\n"
                "outbox-relay adopt app.outbox --to orders routing_key=topic payload=body ordering_key=order_id \\\n"
                "    --unsent 'sent_at IS NULL' --then 'sent_at = now()'\n"
                "outbox-relay adopt app.outbox --undo",
    .options = MAPPING_OPTIONS | WITH(UNDO) | WITH(PRINT) | WITH(WAIT) | WITH(JSON),
    .max_words = INT32_MAX,
    .needs = NEEDS_SETTINGS,
    .run = adopt,
};
