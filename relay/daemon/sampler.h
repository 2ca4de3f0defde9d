/* Keeps a recent outbox.status() at hand, so that /metrics never waits for the database. */
#pragma once

/* A thread's body. It takes the struct relay, and ends at once unless http.listen is set. */
void *sampler_run(void *relay_pointer);
