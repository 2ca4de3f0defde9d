/* The thread that owns the broker connection: it sends what the window has ready, and brings back outcomes. */
#pragma once

/* Takes a struct term. It keeps trying to connect, but ends with the first connection that it gets. */
void *publisher_run(void *term);
