/* The thread that moves events between the database and the window, one term after another. Reads and moves
 * take turns on one connection, so no read can overlap a move and see a stale picture of a key. */
#pragma once

/* Takes a struct relay, and ends when that is stopping. */
void *pump_run(void *relay);
