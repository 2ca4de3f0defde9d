/* The review commands that change something: retry, discard and restore here, and the end of edit. */
#pragma once

#include "cli/command.h"
#include "ops/review.h"

/* Acts on what call->filter selects. `edit` is for REVIEW_EDIT only. */
bool review_run_action(struct invocation *call, enum review_action action, const struct edit *edit, struct error *err);
