/* Answers "why is nothing moving?". It adds to outbox.health what the database cannot know by itself. */
#pragma once

#include <jansson.h>

#include "config/settings.h"

/* An array of {check, level, detail, advice, command}. A server that cannot be reached is a finding too. */
json_t *doctor_examine(const struct settings *settings);
