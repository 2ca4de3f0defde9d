/* The review console: who may ask, and what answers.
 *
 * The token is the first segment of every path. Unlike a cookie, that is not shared with the other ports of
 * this host, and a browser never adds it to another site's request. */
#pragma once

#include "db/db.h"
#include "http/server.h"

enum { CONSOLE_TOKEN_BYTES = 16 };

struct console {
    const struct database_settings *database;
    struct db *db; /* replaced after an outage; NULL meanwhile */
    const char *actor;
    char token[2 * CONSOLE_TOKEN_BYTES + 1];
};

/* Draws the token. */
struct service console_service(struct console *console);
