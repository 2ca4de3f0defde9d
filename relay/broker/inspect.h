/* Asks the broker what exists. */
#pragma once

#include "broker/connection.h"

bool broker_has_exchange(struct broker *broker, const char *name, bool *exists, struct error *err);
