/* produce ORDER_ID NOTE: place an order, and announce it in the same transaction. */
#include <err.h>
#include <libpq-fe.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: produce ORDER_ID NOTE");

    /* One statement is one transaction, and PostgreSQL does the quoting of the JSON. */
    PGconn *database = PQconnectdb("");
    PGresult *result =
        PQexecParams(database,
                     "WITH placed AS (INSERT INTO orders VALUES ($1, $2) RETURNING id, note) "
                     "SELECT outbox.enqueue('orders', 'order.placed', json_build_object('order', id, 'note', note), "
                     "                      ordering_key => id, headers => $3) FROM placed",
                     3, NULL, (const char *[]){argv[1], argv[2], "{\"version\": 1}"}, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        errx(1, "%s", PQerrorMessage(database));
    puts(PQgetvalue(result, 0, 0));
    PQclear(result);
    PQfinish(database);
    return 0;
}
