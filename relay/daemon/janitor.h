/* The thread that prunes, while this relay leads. */
#pragma once

/* Takes a struct relay, and ends when that is stopping. */
void *janitor_run(void *relay);
