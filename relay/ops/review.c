#include "ops/review.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

enum { BATCH_BYTES = 16 << 20 };

#define MATCHING "($1, $2, $3, $4, $5, $6, $7, $8, $9) WHERE ($11::text IS NULL OR routing_key = $11)"
#define FOUND "outbox.review_find" MATCHING
#define AS_ARRAY(query) "SELECT coalesce(json_agg(item), '[]') FROM (" query ") item"

static struct params with_limit(const struct filter *filter, int64_t limit)
{
    struct params params = {0};
    filter_for_review(filter, &params);
    params_int(&params, limit);
    params_text(&params, filter->exact_routing_key);
    return params;
}

char *review_list(struct db *db, const struct filter *filter, int64_t limit, struct error *err)
{
    struct params params = with_limit(filter, limit);
    return db_call_json(db,
                        AS_ARRAY("SELECT *, extract(epoch FROM now() - review_since) AS age "
                                 "FROM " FOUND " ORDER BY id LIMIT $10"),
                        &params, err);
}

char *review_groups(struct db *db, const struct filter *filter, int64_t limit, struct error *err)
{
    struct params params = with_limit(filter, limit);
    return db_call_json(db,
                        AS_ARRAY("SELECT source, cause, exchange, routing_key, count(*) AS events, "
                                 "  extract(epoch FROM now() - min(review_since)) AS oldest_age, "
                                 "  extract(epoch FROM now() - max(review_since)) AS newest_age, "
                                 "  min(last_error COLLATE \"C\") AS sample_error "
                                 "FROM " FOUND " GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2, 3, 4 LIMIT $10"),
                        &params, err);
}

/* The ids and the message ids, without the rest of the filter. */
static struct params names_of(const struct filter *filter)
{
    struct params params = {0};
    params_ids(&params, filter->ids, filter->id_count);
    params_array(&params, PARAM_TEXT, filter->message_id_count);
    for (size_t i = 0; i < filter->message_id_count; i++)
        params_element_text(&params, filter->message_ids[i]);
    return params;
}

char *review_show(struct db *db, const struct filter *filter, struct error *err)
{
    struct params params = names_of(filter);
    return db_call_json(db, "SELECT coalesce(json_agg(item), '[]') FROM outbox.review_show($1, $2) item", &params, err);
}

char *review_log(struct db *db, const struct filter *filter, int64_t limit, struct error *err)
{
    struct params params = names_of(filter);
    params_text(&params, filter->since);
    params_text(&params, filter->until);
    params_int(&params, limit);
    return db_call_json(
        db,
        AS_ARRAY("SELECT * FROM ("
                 "  SELECT * FROM outbox.audit "
                 "  WHERE ($1::bigint[] IS NULL AND cardinality($2::text[]) = 0 "
                 "         OR event_id = ANY ($1) OR message_id = ANY ($2)) "
                 "    AND ($3::timestamptz IS NULL OR at >= $3) AND ($4::timestamptz IS NULL OR at < $4) "
                 "  ORDER BY at DESC, id DESC LIMIT $5) latest "
                 "ORDER BY at, id"),
        &params, err);
}

bool review_select(struct db *db, const struct filter *filter, bool discarded, int64_t limit,
                   struct selection *selection, struct error *err)
{
    struct params params = with_limit(filter, limit);
    struct pg_result *rows =
        db_call(db,
                discarded ? "SELECT id, size FROM outbox.discarded_find" MATCHING " ORDER BY id LIMIT $10"
                          : "SELECT id, size FROM " FOUND " ORDER BY id LIMIT $10",
                &params, err);
    if (!rows)
        return false;
    const size_t count = rows_count(rows);
    *selection = (struct selection){count, xcalloc(count, sizeof(int64_t)), xcalloc(count, sizeof(size_t))};
    for (size_t i = 0; i < count; i++) {
        selection->ids[i] = rows_int(rows, i, 0, 0);
        selection->sizes[i] = (size_t)rows_int(rows, i, 1, 0);
    }
    return rows_free(rows);
}

char *review_absent(struct db *db, const struct filter *filter, bool discarded, const struct selection *selection,
                    struct error *err)
{
    if (filter->id_count + filter->message_id_count == 0)
        return xstrdup("[]");
    struct params params = names_of(filter);
    params_ids(&params, selection->ids, selection->count);
    params_bool(&params, discarded);
    return db_call_json(db, AS_ARRAY("SELECT * FROM outbox.review_absent($1, $2, $3, $4)"), &params, err);
}

void selection_clear(struct selection *selection)
{
    free(selection->ids);
    free(selection->sizes);
}

size_t selection_batch(const struct selection *selection, size_t first, size_t max)
{
    size_t count = 0;
    for (size_t bytes = 0; count < max && first + count < selection->count && bytes < BATCH_BYTES; count++)
        bytes += selection->sizes[first + count];
    return count;
}

char *review_act(struct db *db, enum review_action action, const int64_t *ids, size_t count, const struct edit *edit,
                 const struct author *author, struct error *err)
{
#define SKIPPED_BY(call) AS_ARRAY("SELECT id::text AS name, note FROM outbox." call " WHERE NOT done")
    static const char *const STATEMENTS[] = {
        [REVIEW_RETRY] = SKIPPED_BY("review_retry($1, $2, $3)"),
        [REVIEW_DISCARD] = SKIPPED_BY("review_discard($1, $2, $3)"),
        [REVIEW_RESTORE] = SKIPPED_BY("review_restore($1, $2, $3)"),
        [REVIEW_EDIT] =
            SKIPPED_BY("review_edit($1, $4, $5, $6::text::jsonb, $7, coalesce($8, decode($9, 'base64')), $2, $3)"),
    };
    struct params params = {0};
    params_ids(&params, ids, count);
    author_add(author, &params);
    if (action == REVIEW_EDIT) {
        params_text(&params, edit->exchange);
        params_text(&params, edit->routing_key);
        params_text(&params, edit->headers);
        params_text(&params, edit->payload);
        params_bytes(&params, edit->payload_bytes.bytes, edit->payload_bytes.length);
        params_text(&params, edit->payload_base64);
    }
    return db_call_json(db, STATEMENTS[action], &params, err);
}

bool review_export(struct db *db, const int64_t *ids, size_t count, FILE *out, struct error *err)
{
    struct params params = {0};
    params_ids(&params, ids, count);
    struct pg_result *rows =
        db_call(db,
                "SELECT to_json(item) FROM ("
                "  SELECT d.*, r.source, r.cause, r.last_error, r.review_since "
                "  FROM outbox.event_detail d JOIN outbox.review r USING (id) "
                "  WHERE d.place = 'review' AND d.id = ANY ($1) AND r.id = ANY ($1) ORDER BY id) item",
                &params, err);
    for (size_t i = 0; rows && i < rows_count(rows); i++) {
        text_print_json(out, rows_text(rows, i, 0));
        (void)fputc('\n', out);
    }
    return rows_free(rows);
}
