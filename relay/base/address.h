/* Where to listen: "host:port", "[::1]:port", ":port" for every interface, or a lone port for loopback. */
#pragma once

#include "base/error.h"

struct address {
    char host[256];
    char port[6];
};

bool address_parse(const char *text, struct address *address, struct error *err);

/* Returns a listening socket, or -1. Port 0 takes any free one, and `address` is told which. */
int address_listen(struct address *address, struct error *err);
