/* AMQP URLs as providers print them. rabbitmq-c's own parser refuses query options and non-ASCII passwords,
 * and takes a trailing slash for the empty vhost. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct amqp_url {
    char *text; /* as given, password and all */
    bool tls;
    char *user;
    char *password;
    char *host;
    int port;
    char *vhost;

    /* From the query. A number is -1 and a text NULL when absent. */
    int64_t heartbeat_s;
    int64_t connection_timeout_ms;
    int64_t frame_max;
    int64_t channel_max;
    char *cacertfile;
    char *certfile;
    char *keyfile;
    char *verify;
    char *auth_mechanism;
};

/* Errors never quote the URL. Call amqp_url_clear afterwards in either case. */
bool amqp_url_parse(const char *text, struct amqp_url *url, struct error *err);
void amqp_url_clear(struct amqp_url *url);

/* The address for people to read, with the password hidden. The caller frees it. */
char *amqp_url_describe(const struct amqp_url *url);
