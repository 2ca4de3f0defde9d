/* `outbox-relay run`: starts the threads, and answers SIGTERM, SIGINT and SIGHUP. */
#pragma once

#include "daemon/relay.h"

/* Returns after a stop signal, or on an error that waiting cannot mend. A reload reads config_path, which
 * may be NULL, and replaces *settings. */
bool daemon_run(struct relay *relay, const char *config_path, struct settings **settings, struct error *err);
