/* The SQL that is built into the program, and whether a database has it. */
#pragma once

#include "db/db.h"

/* Installs or upgrades the schema in one statement. */
extern const char SCHEMA_SCRIPT[];

/* The version that the script installs. */
int64_t schema_known_version(void);

/* Fails with ERROR_SCHEMA, and the next step, unless this program can use the database's schema. */
bool schema_check(struct db *db, struct error *err);

/* Runs the script once. `before` is 0 for a new installation. ERROR_BUSY means that it is worth another try. */
bool schema_migrate(struct db *db, int64_t *before, int64_t *after, struct error *err);
