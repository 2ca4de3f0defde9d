/* Turns a command line into a filter. */
#pragma once

#include "cli/command.h"
#include "ops/filter.h"

#define TIME_OPTIONS (WITH(SINCE) | WITH(UNTIL) | WITH(OLDER_THAN))
#define HISTORY_FILTERS (WITH(MESSAGE_ID) | WITH(EXCHANGE) | WITH(ROUTING_KEY) | WITH(ORDERING_KEY) | TIME_OPTIONS)
#define REVIEW_FILTERS (HISTORY_FILTERS | WITH(CAUSE) | WITH(SOURCE))

/* Fills in call->filter. A word is an id if it is a number and `numbers_are_ids`, and else a message id. */
bool selector_read(struct invocation *call, bool numbers_are_ids, struct error *err);

/* Whether the command line names its events one by one. */
bool selector_names_events(const struct invocation *call);

/* Fails unless the command line has ids, a filter or --all, so that nothing acts on everything by accident. */
bool selector_require_choice(const struct invocation *call, struct error *err);

struct author selector_author(const struct invocation *call);
