/* A relay's figures, in Prometheus's text format. */
#pragma once

#include "daemon/relay.h"

/* The caller frees the text. */
char *metrics_render(struct relay *relay);
