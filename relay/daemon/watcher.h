/* The thread that keeps the topology declared and reports on the queues, while this relay leads. */
#pragma once

#include "broker/connection.h"

/* Declares what is missing on a new connection, and logs what conflicts. Fails only if the connection does,
 * or if this broker would ignore an option. */
bool watcher_declare(struct broker *broker, const struct settings *settings, struct error *err);

/* Takes a struct relay, and ends when that is stopping. */
void *watcher_run(void *relay);
