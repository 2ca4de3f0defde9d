/* Write one invoice for each order, however often its event arrives. */
#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <err.h>
#include <libpq-fe.h>
#include <stdlib.h>

static void check(amqp_rpc_reply_t reply, const char *doing)
{
    if (reply.reply_type != AMQP_RESPONSE_NORMAL)
        errx(1, "RabbitMQ: %s failed", doing);
}

static amqp_connection_state_t subscribe(char *url, const char *queue)
{
    struct amqp_connection_info to;
    amqp_connection_state_t broker = amqp_new_connection();
    if (!url || amqp_parse_url(url, &to) != 0 || amqp_socket_open(amqp_tcp_socket_new(broker), to.host, to.port) != 0)
        errx(1, "cannot connect to AMQP_URL");
    check(amqp_login(broker, to.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, to.user, to.password),
          "logging in");
    amqp_channel_open(broker, 1);
    amqp_basic_qos(broker, 1, 0, 100, 0);
    amqp_basic_consume(broker, 1, amqp_cstring_bytes(queue), amqp_empty_bytes, 0, 0, 0, amqp_empty_table);
    check(amqp_get_rpc_reply(broker), "subscribing");
    return broker;
}

/* One statement is one transaction. Neither value ends in a NUL, so both are bound with their lengths. */
static void invoice(PGconn *database, amqp_bytes_t id, amqp_bytes_t body)
{
    PGresult *result = PQexecParams(database,
                                    "INSERT INTO invoice SELECT * "
                                    "FROM json_to_record($2) AS event (\"order\" bigint, note text) "
                                    "WHERE (SELECT inbox.first_time('billing', $1))",
                                    2, NULL, (const char *[]){id.bytes, body.bytes},
                                    (int[]){(int)id.len, (int)body.len}, (int[]){1, 1}, 0);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        errx(1, "%s", PQerrorMessage(database));
    PQclear(result);
}

int main(void)
{
    PGconn *database = PQconnectdb("");
    amqp_connection_state_t broker = subscribe(getenv("AMQP_URL"), "billing");
    for (;; amqp_maybe_release_buffers(broker)) {
        amqp_envelope_t delivery;
        check(amqp_consume_message(broker, &delivery, NULL, 0), "consuming");
        const amqp_basic_properties_t *properties = &delivery.message.properties;
        invoice(database, properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG ? properties->message_id : amqp_empty_bytes,
                delivery.message.body);
        amqp_basic_ack(broker, 1, delivery.delivery_tag, 0); /* only after the commit */
        amqp_destroy_envelope(&delivery);
    }
}
