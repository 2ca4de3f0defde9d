/* Stores what the relay learns from the broker: messages, dead letters and the depths of queues. */
#pragma once

#include "core/message.h"
#include "db/db.h"

/* The messages have been read. ERROR_INPUT means that the database's encoding cannot hold their text. */
bool intake_inbox(struct db *db, const char *queue, const char *key_header, struct message *const *messages,
                  size_t count, struct error *err);

/* `verdicts` is an array with the result of death_judge for each message. */
bool intake_dead_letters(struct db *db, const char *relay_name, const json_t *verdicts, struct message *const *messages,
                         size_t count, struct error *err);

/* Tells the inbox's workers how to back off, for each of its queues. It writes only what differs. */
bool intake_policies(struct db *db, const struct settings *settings, struct error *err);

/* Takes an array with an object for each watched queue, as outbox.note_depths describes. */
bool intake_depths(struct db *db, const char *relay_name, const json_t *queues, struct error *err);
