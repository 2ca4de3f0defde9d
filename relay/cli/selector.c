#include "cli/selector.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/verdict.h"
#include "ops/moment.h"

static bool read_time(const struct invocation *call, enum option_id id, char **moment, struct error *err)
{
    const char *text = call->arguments.option[id];
    if (text && *moment)
        return error_set(err, ERROR_USAGE, "--until and --older-than mean the same; give one");
    return !text || (*moment = moment_resolve(call->db, text, err)) || error_wrap(err, "--%s", OPTIONS[id].name);
}

/* A misspelt name would match nothing, and look like good news. */
static bool check_name(const char *what, const char *given, const char *const *names, size_t count, struct error *err)
{
    const char *nearest = names[0];
    for (size_t i = 1; given && i < count; i++) {
        if (text_distance(given, names[i]) < text_distance(given, nearest))
            nearest = names[i];
    }
    return !given || strcmp(given, nearest) == 0 ||
           error_set(err, ERROR_USAGE, "there is no %s '%s'; did you mean '%s'?", what, given, nearest);
}

static bool check_names(const struct filter *filter, struct error *err)
{
    static const char *const SOURCES[] = {"outbox", "inbox", "dead_letter"};
    const char *causes[] = {[CAUSE_COUNT] = "cancelled",
                            "failed",
                            "fatal",
                            "crashed",
                            "rejected",
                            "expired",
                            "maxlen",
                            "delivery_limit",
                            "republished",
                            "malformed"};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        causes[cause] = cause_name(cause);
    return check_name("source", filter->source, SOURCES, COUNT_OF(SOURCES), err) &&
           check_name("cause", filter->cause, causes, COUNT_OF(causes), err);
}

bool selector_read(struct invocation *call, bool numbers_are_ids, struct error *err)
{
    const struct arguments *arguments = &call->arguments;
    struct filter *filter = &call->filter;
    filter->ids = xcalloc((size_t)arguments->word_count, sizeof *filter->ids);
    filter->message_ids = xcalloc((size_t)arguments->word_count + 1, sizeof *filter->message_ids);
    for (int i = 0; i < arguments->word_count; i++) {
        const char *word = arguments->words[i];
        const size_t digits = strspn(word, "0123456789");
        if (numbers_are_ids && digits > 0 && digits <= 18 && !word[digits])
            filter->ids[filter->id_count++] = strtoll(word, NULL, 10);
        else
            filter->message_ids[filter->message_id_count++] = word;
    }
    if (arguments->option[OPTION_MESSAGE_ID])
        filter->message_ids[filter->message_id_count++] = arguments->option[OPTION_MESSAGE_ID];

    filter->exchange = arguments->option[OPTION_EXCHANGE];
    filter->routing_key = arguments->option[OPTION_ROUTING_KEY];
    filter->ordering_key = arguments->option[OPTION_ORDERING_KEY];
    filter->cause = arguments->option[OPTION_CAUSE];
    filter->source = arguments->option[OPTION_SOURCE];
    return check_names(filter, err) && read_time(call, OPTION_SINCE, &filter->since, err) &&
           read_time(call, OPTION_UNTIL, &filter->until, err) &&
           read_time(call, OPTION_OLDER_THAN, &filter->until, err);
}

bool selector_names_events(const struct invocation *call)
{
    return call->filter.id_count + call->filter.message_id_count > 0;
}

bool selector_require_choice(const struct invocation *call, struct error *err)
{
    const uint64_t given = arguments_given(&call->arguments);
    const bool narrowed = selector_names_events(call) || (given & REVIEW_FILTERS);
    if (narrowed && (given & WITH(ALL)))
        return error_set(err, ERROR_USAGE, "--all does not go with ids or filters");
    return narrowed || (given & WITH(ALL)) ||
           error_set(err, ERROR_USAGE, "say which events: by id, by filter, or --all");
}

struct author selector_author(const struct invocation *call)
{
    static char actor[LOGIN_NAME_MAX + HOST_NAME_MAX + 2];
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const struct passwd *account = getpwuid(getuid());
    const char *user = getenv("SUDO_USER");
    (void)snprintf(actor, sizeof actor, "%s@%s", user ? user : account ? account->pw_name : "unknown", host);
    return (struct author){actor, call->arguments.option[OPTION_REASON]};
}
