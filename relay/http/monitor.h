/* /metrics, /healthz and /readyz. They answer from memory, so no outage can hold them up. */
#pragma once

#include "daemon/relay.h"
#include "http/server.h"

struct service monitor_service(struct relay *relay);
