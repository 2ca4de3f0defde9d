#include "ops/filter.h"

#include <stdlib.h>

void params_ids(struct params *params, const int64_t *ids, size_t count)
{
    if (count == 0) {
        params_text(params, NULL);
        return;
    }
    params_array(params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        params_element_int(params, ids[i]);
}

void filter_for_history(const struct filter *filter, struct params *params)
{
    if (filter->message_id_count == 0)
        params_text(params, NULL);
    else
        params_array(params, PARAM_TEXT, filter->message_id_count);
    for (size_t i = 0; i < filter->message_id_count; i++)
        params_element_text(params, filter->message_ids[i]);
    params_text(params, filter->exchange);
    params_text(params, filter->routing_key);
    params_text(params, filter->ordering_key);
    params_text(params, filter->since);
    params_text(params, filter->until);
}

void filter_for_review(const struct filter *filter, struct params *params)
{
    params_ids(params, filter->ids, filter->id_count);
    filter_for_history(filter, params);
    params_text(params, filter->cause);
    params_text(params, filter->source);
}

void author_add(const struct author *author, struct params *params)
{
    params_text(params, author->reason);
    params_text(params, author->actor);
}

void filter_clear(struct filter *filter)
{
    free(filter->ids);
    free(filter->message_ids);
    free(filter->since);
    free(filter->until);
}
