/* The payload of an event as review_show gives it. What came from the broker is stored as bytes, and is often text. */
#pragma once

#include <jansson.h>

/* Its bytes if they are UTF-8 with no control characters but tabs and line breaks, or else NULL. The caller frees it.
 */
char *payload_bytes_as_text(const json_t *event);
