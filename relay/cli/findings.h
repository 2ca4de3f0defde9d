/* How status and doctor show their checks, and exit. */
#pragma once

#include "cli/command.h"
#include "ops/status.h"

void print_level(enum level level);

/* Prints those that are not ok, the worst first. */
void print_findings(const json_t *checks, bool with_advice);

enum exit_code exit_code_for(enum level level);
