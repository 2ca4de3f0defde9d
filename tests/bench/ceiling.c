/* The broker's limit: persistent, mandatory, confirmed publishes from memory, with no database.
 *
 *     ceiling URL QUEUE COUNT BYTES KEYS HEADERS WINDOW
 *     ceiling URL QUEUE WINDOW
 *
 * The first form keeps up to WINDOW publishes unconfirmed, of messages like the relay's. The second consumes with
 * that prefetch, and acknowledges in batches. It does no timing: the benchmark watches the queue, as it
 * does for every relay, and ends this program with a signal. An amqps URL needs the variable CA_FILE. */
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CHANNEL = 1, UUID_SIZE = 37, MAX_HEADERS = 10 };
enum { ARG_URL = 1, ARG_QUEUE, ARG_COUNT, ARG_BYTES, ARG_KEYS, ARG_HEADERS, ARG_WINDOW, ARG_END };

struct publisher {
    amqp_connection_state_t connection;
    amqp_bytes_t queue;
    amqp_bytes_t body;
    size_t count;
    size_t keys;
    size_t headers;
    size_t window;
    size_t sent;
    size_t confirmed;
    size_t lowest_unconfirmed;
    bool *is_confirmed; /* by delivery tag, which counts from 1 */
};

static _Noreturn void fail(const char *why)
{
    (void)fprintf(stderr, "ceiling: %s\n", why);
    _Exit(EXIT_FAILURE);
}

static size_t parse_number(const char *text, long least, long most)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    if (*end != '\0' || value < least || value > most)
        fail("a number is out of range");
    return (size_t)value;
}

static size_t parse_positive(const char *text)
{
    return parse_number(text, 1, INT32_MAX);
}

static amqp_connection_state_t open_connection(char *url)
{
    struct amqp_connection_info info;
    if (amqp_parse_url(url, &info) != AMQP_STATUS_OK)
        fail("the URL is not valid");

    amqp_connection_state_t connection = amqp_new_connection();
    amqp_socket_t *tcp = connection ? (info.ssl ? amqp_ssl_socket_new : amqp_tcp_socket_new)(connection) : NULL;
    if (tcp && info.ssl) {
        amqp_ssl_socket_set_cacert(tcp, getenv("CA_FILE")); // NOLINT(concurrency-mt-unsafe): there is one thread
        amqp_ssl_socket_set_verify_hostname(tcp, false);    /* rabbitmq-c cannot match an IP address */
    }
    if (!tcp || amqp_socket_open(tcp, info.host, info.port) != AMQP_STATUS_OK)
        fail("cannot connect to the broker");

    amqp_rpc_reply_t login = amqp_login(connection, info.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                                        info.user, info.password);
    if (login.reply_type != AMQP_RESPONSE_NORMAL)
        fail("the broker refused the login");
    if (!amqp_channel_open(connection, CHANNEL) || !amqp_confirm_select(connection, CHANNEL))
        fail("cannot open a channel with confirms");
    return connection;
}

static void set_cork(const struct publisher *publisher, int corked)
{
    int fd = amqp_get_sockfd(publisher->connection);
    if (setsockopt(fd, IPPROTO_TCP, TCP_CORK, &corked, sizeof corked) != 0)
        fail("cannot set TCP_CORK");
}

static amqp_table_entry_t text_header(const char *name, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name), {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}}};
}

static void publish_one(struct publisher *publisher)
{
    char id[UUID_SIZE];
    publisher->sent++;
    (void)snprintf(id, sizeof id, "00000000-0000-4000-8000-%012u", (unsigned)publisher->sent);

    char key[UUID_SIZE];
    (void)snprintf(key, sizeof key, "%zu", publisher->sent % publisher->keys);
    amqp_table_entry_t headers[MAX_HEADERS + 1] = {text_header("x-ordering-key", key)};

    static const char *const NAMES[MAX_HEADERS] = {"header-0", "header-1", "header-2", "header-3", "header-4",
                                                   "header-5", "header-6", "header-7", "header-8", "header-9"};
    char value[UUID_SIZE];
    (void)snprintf(value, sizeof value, "value-%zu", publisher->sent);
    for (size_t i = 0; i < publisher->headers; i++)
        headers[i + 1] = text_header(NAMES[i], value);

    amqp_basic_properties_t properties = {
        .headers = {(int)publisher->headers + 1, headers},
        ._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG |
                  AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_TIMESTAMP_FLAG,
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .message_id = amqp_cstring_bytes(id),
        .content_type = amqp_cstring_bytes("application/json"),
    };
    const amqp_boolean_t mandatory = 1;
    const amqp_boolean_t immediate = 0;
    int status = amqp_basic_publish(publisher->connection, CHANNEL, amqp_empty_bytes, publisher->queue, mandatory,
                                    immediate, &properties, publisher->body);
    if (status != AMQP_STATUS_OK)
        fail(amqp_error_string2(status));
}

/* The cork makes a burst leave in full packets, which the broker reads at less cost. */
static void fill_window(struct publisher *publisher)
{
    set_cork(publisher, 1);
    while (publisher->sent < publisher->count && publisher->sent - publisher->confirmed < publisher->window)
        publish_one(publisher);
    set_cork(publisher, 0);
}

static void await_ack(struct publisher *publisher)
{
    amqp_frame_t frame;
    int status = amqp_simple_wait_frame(publisher->connection, &frame);
    if (status != AMQP_STATUS_OK)
        fail(amqp_error_string2(status));
    if (frame.frame_type != AMQP_FRAME_METHOD || frame.payload.method.id != AMQP_BASIC_ACK_METHOD)
        fail("the broker answered with something other than an ack");

    const amqp_basic_ack_t *ack = frame.payload.method.decoded;
    if (ack->delivery_tag > publisher->sent)
        fail("the broker confirmed a publish that was never sent");
    size_t last = (size_t)ack->delivery_tag;
    for (size_t tag = ack->multiple ? publisher->lowest_unconfirmed : last; tag <= last; tag++) {
        if (!publisher->is_confirmed[tag])
            publisher->confirmed++;
        publisher->is_confirmed[tag] = true;
    }
    while (publisher->is_confirmed[publisher->lowest_unconfirmed])
        publisher->lowest_unconfirmed++;
    amqp_maybe_release_buffers(publisher->connection);
}

static _Noreturn void consume(amqp_connection_state_t connection, amqp_bytes_t queue, size_t prefetch)
{
    if (!amqp_basic_qos(connection, CHANNEL, 0, (uint16_t)prefetch, 0) ||
        !amqp_basic_consume(connection, CHANNEL, queue, amqp_empty_bytes, 0, 0, 0, amqp_empty_table))
        fail("cannot consume");
    for (amqp_frame_t frame; amqp_simple_wait_frame(connection, &frame) == AMQP_STATUS_OK;) {
        if (frame.frame_type == AMQP_FRAME_METHOD && frame.payload.method.id == AMQP_BASIC_DELIVER_METHOD) {
            const amqp_basic_deliver_t *deliver = frame.payload.method.decoded;
            if (deliver->delivery_tag % (prefetch / 4 + 1) == 0)
                amqp_basic_ack(connection, CHANNEL, deliver->delivery_tag, 1);
        }
        amqp_maybe_release_buffers(connection);
    }
    fail("the connection was lost");
}

int main(int argc, char **argv)
{
    if (argc == ARG_COUNT + 1)
        consume(open_connection(argv[ARG_URL]), amqp_cstring_bytes(argv[ARG_QUEUE]), parse_positive(argv[ARG_COUNT]));
    if (argc != ARG_END)
        fail("usage: ceiling URL QUEUE [COUNT BYTES KEYS HEADERS] WINDOW");

    struct publisher publisher = {
        .queue = amqp_cstring_bytes(argv[ARG_QUEUE]),
        .count = parse_positive(argv[ARG_COUNT]),
        .body = amqp_bytes_malloc(parse_positive(argv[ARG_BYTES])),
        .keys = parse_positive(argv[ARG_KEYS]),
        .headers = parse_number(argv[ARG_HEADERS], 0, MAX_HEADERS),
        .window = parse_positive(argv[ARG_WINDOW]),
        .lowest_unconfirmed = 1,
    };
    /* One slot for the unused tag 0, and one that stops the scan after the last tag. */
    publisher.is_confirmed = calloc(publisher.count + 2, sizeof *publisher.is_confirmed);
    if (!publisher.body.bytes || !publisher.is_confirmed)
        fail("out of memory");
    memset(publisher.body.bytes, 'x', publisher.body.len);
    publisher.connection = open_connection(argv[ARG_URL]);

    while (publisher.confirmed < publisher.count) {
        if (publisher.sent - publisher.confirmed <= publisher.window / 2)
            fill_window(&publisher);
        await_ack(&publisher);
    }

    amqp_connection_close(publisher.connection, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(publisher.connection);
    amqp_bytes_free(publisher.body);
    free(publisher.is_confirmed);

    /* Stay, as a relay does, so that this process's CPU time and memory can still be read. */
    pause();
    return EXIT_SUCCESS;
}
