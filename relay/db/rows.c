#include "db/rows.h"

#include <endian.h>
#include <libpq-fe.h>
#include <string.h>

size_t rows_count(const PGresult *rows)
{
    return (size_t)PQntuples(rows);
}

struct span rows_span(const PGresult *rows, size_t row, int column)
{
    if (PQgetisnull(rows, (int)row, column))
        return (struct span){0};
    return (struct span){PQgetvalue(rows, (int)row, column), (size_t)PQgetlength(rows, (int)row, column)};
}

const char *rows_text(const PGresult *rows, size_t row, int column)
{
    return rows_span(rows, row, column).bytes;
}

int64_t rows_int(const PGresult *rows, size_t row, int column, int64_t if_null)
{
    const struct span value = rows_span(rows, row, column);
    if (!value.bytes)
        return if_null;
    if (value.length == sizeof(uint32_t)) {
        uint32_t narrow;
        memcpy(&narrow, value.bytes, sizeof narrow);
        return (int32_t)be32toh(narrow);
    }
    uint64_t wide;
    memcpy(&wide, value.bytes, sizeof wide);
    return (int64_t)be64toh(wide);
}

bool rows_bool(const PGresult *rows, size_t row, int column)
{
    const char *value = rows_text(rows, row, column);
    return value && *value;
}

bool rows_free(PGresult *rows)
{
    const bool present = rows != NULL;
    PQclear(rows);
    return present;
}
