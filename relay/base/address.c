#include "base/address.h"

#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool address_parse(const char *text, struct address *address, struct error *err)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    const char *host = colon == text ? "0.0.0.0" : colon ? text : "127.0.0.1";
    size_t length = host == text ? (size_t)(colon - text) : strlen(host);
    const bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    host += bracketed;
    length -= bracketed ? 2 : 0;

    const size_t digits = strspn(port, "0123456789");
    if (digits == 0 || digits >= sizeof address->port || port[digits] || strtol(port, NULL, 10) > UINT16_MAX ||
        length >= sizeof address->host || strcspn(host, bracketed ? "[]/ " : "[]/ :") < length)
        return error_set(err, ERROR_CONFIG, "\"%s\" is not an address such as \"127.0.0.1:9788\" or \":9788\"", text);
    (void)snprintf(address->host, sizeof address->host, "%.*s", (int)length, host);
    memcpy(address->port, port, digits + 1);
    return true;
}

static bool bind_and_listen(int fd, const struct addrinfo *place, struct address *address)
{
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
           getsockname(fd, (struct sockaddr *)&bound, &length) == 0 &&
           getnameinfo((struct sockaddr *)&bound, length, NULL, 0, address->port, sizeof address->port,
                       NI_NUMERICSERV) == 0;
}

int address_listen(struct address *address, struct error *err)
{
    struct addrinfo *place;
    const int failure =
        getaddrinfo(address->host, address->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &place);
    if (failure) {
        error_set(err, ERROR_CONFIG, "cannot listen on %s: %s", address->host, gai_strerror(failure));
        return -1;
    }
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !bind_and_listen(fd, place, address)) {
        error_set(err, ERROR_CONFIG, "cannot listen on port %s of %s: %m", address->port, address->host);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(place);
    return fd;
}
