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

/* A misspelt cause would match nothing, and look like good news. */
static bool check_cause(const char *cause, struct error *err)
{
    const char *nearest = "cancelled";
    for (enum cause each = 0; cause && each < CAUSE_COUNT; each++) {
        if (text_distance(cause, cause_name(each)) < text_distance(cause, nearest))
            nearest = cause_name(each);
    }
    return !cause || strcmp(cause, nearest) == 0 ||
           error_set(err, ERROR_USAGE, "there is no cause '%s'; did you mean '%s'?", cause, nearest);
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
    if (filter->source && strcmp(filter->source, "outbox") != 0)
        return error_set(err, ERROR_USAGE, "there is no source '%s'; did you mean 'outbox'?", filter->source);
    return check_cause(filter->cause, err) && read_time(call, OPTION_SINCE, &filter->since, err) &&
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
