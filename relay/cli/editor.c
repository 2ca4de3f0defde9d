#include "cli/editor.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/payload.h"

enum { PART_EXCHANGE, PART_ROUTING_KEY, PART_HEADERS, PART_PAYLOAD, PART_COUNT };

static const char *const LABELS[PART_COUNT] = {"\nexchange:", "\nrouting_key:", "\nheaders:", "\npayload:"};

static bool is_binary(const json_t *event)
{
    return json_is_string(json_object_get(event, "payload_base64"));
}

static bool is_json(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    const bool parsed = value != NULL;
    json_decref(value);
    return parsed;
}

/* Other text stays in base64, since a draft does not keep its line endings or the white space around it. */
static char *json_bytes_of(const json_t *event)
{
    char *text = payload_bytes_as_text(event);
    if (text && is_json(text))
        return text;
    free(text);
    return NULL;
}

static bool write_draft(struct draft *draft, const json_t *event, struct error *err)
{
    const char *directory = getenv("TMPDIR");
    char *path = xasprintf("%s/outbox-event-XXXXXX.txt", directory ? directory : "/tmp");
    const int fd = mkstemps(path, 4);
    if (fd < 0) {
        error_set(err, ERROR_OTHER, "%s: %m", path);
        free(path);
        return false;
    }
    draft->path = path;

    FILE *file = must(fdopen(fd, "w"));
    (void)fprintf(file, "# Event %lld. The payload is %s, and the other values are JSON.", number_of(event, "id"),
                  is_binary(event) && !draft->json_bytes ? "base64" : "JSON");
    const char *stored = text_of(event, is_binary(event) ? "payload_base64" : "payload");
    (void)fputs(LABELS[PART_EXCHANGE], file);
    (void)fputc(' ', file);
    json_dumpf(json_object_get(event, "exchange"), file, JSON_ENCODE_ANY);
    (void)fprintf(file, "%s ", LABELS[PART_ROUTING_KEY]);
    json_dumpf(json_object_get(event, "routing_key"), file, JSON_ENCODE_ANY);
    (void)fprintf(file, "%s %s%s\n%s\n", LABELS[PART_HEADERS], text_of(event, "headers_text"), LABELS[PART_PAYLOAD],
                  draft->json_bytes ? draft->json_bytes : stored);
    return fclose(file) == 0 || error_set(err, ERROR_OTHER, "%s: %m", path);
}

static bool run_editor(const char *path, struct error *err)
{
    /* The shell splits an editor's options, as git has it. The path stays one word. */
    const char *const command[] = {"sh", "-c", "eval \"${VISUAL:-${EDITOR:-vi}}\" '\"$1\"'", "sh", path, NULL};
    pid_t editor;
    int status = -1;
    if (posix_spawn(&editor, "/bin/sh", NULL, NULL, (char *const *)command, environ) == 0)
        waitpid(editor, &status, 0);
    return status == 0 || error_set(err, ERROR_INTERRUPTED, "the editor failed, so the event was not changed");
}

/* Cuts the text at its labels. No line of JSON or base64 can start like one. */
static bool split(char *text, char *parts[PART_COUNT], struct error *err)
{
    for (int i = 0; i < PART_COUNT; i++) {
        char *label = strstr(text, LABELS[i]);
        if (!label) {
            error_set(err, ERROR_INPUT, "the line that starts with \"%s\" is missing", LABELS[i] + 1);
            return false;
        }
        *label = '\0';
        parts[i] = text = label + strlen(LABELS[i]);
    }
    for (int i = 0; i < PART_COUNT; i++)
        text_trim(parts[i]);
    return true;
}

/* With a line break in front, so that the first label is found even if the comment has been deleted. */
static char *read_draft(const struct draft *draft, struct error *err)
{
    char *text = text_read_file(draft->path, EDIT_MAX_FILE_BYTES, err);
    char *prefixed = text ? xasprintf("\n%s", text) : NULL;
    free(text);
    return prefixed;
}

static bool take_name(struct draft *draft, int part, const char *text, const char **name, struct error *err)
{
    draft->names[part] = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    *name = json_string_value(draft->names[part]);
    return !text || *name ||
           error_set(err, ERROR_INPUT, "%s must be followed by a string in double quotes", LABELS[part] + 1);
}

/* Bytes stay bytes, so that the default content type does not change. */
static bool take_payload(struct draft *draft, const json_t *event, const char *text, struct error *err)
{
    if (text && draft->json_bytes) {
        draft->edit.payload_bytes = (struct span){.bytes = text, .length = strlen(text)};
        return is_json(text) || error_set(err, ERROR_INPUT, "the payload is no longer valid JSON");
    }
    *(is_binary(event) ? &draft->edit.payload_base64 : &draft->edit.payload) = text;
    return true;
}

bool draft_edit(struct draft *draft, const json_t *event, struct error *err)
{
    draft->json_bytes = json_bytes_of(event);
    if (!write_draft(draft, event, err) || !(draft->before = read_draft(draft, err)) || !run_editor(draft->path, err))
        return false;
    draft->changed = true;
    char *before[PART_COUNT];
    char *after[PART_COUNT];
    if (!(draft->after = read_draft(draft, err)) || !split(draft->before, before, err) ||
        !split(draft->after, after, err))
        return false;

    const char *changes[PART_COUNT];
    draft->changed = false;
    for (int i = 0; i < PART_COUNT; i++) {
        changes[i] = strcmp(before[i], after[i]) != 0 ? after[i] : NULL;
        draft->changed |= changes[i] != NULL;
    }
    if (!draft->changed)
        return error_set(err, ERROR_INTERRUPTED, "nothing was changed");
    draft->edit.headers = changes[PART_HEADERS];
    return take_payload(draft, event, changes[PART_PAYLOAD], err) &&
           take_name(draft, PART_EXCHANGE, changes[PART_EXCHANGE], &draft->edit.exchange, err) &&
           take_name(draft, PART_ROUTING_KEY, changes[PART_ROUTING_KEY], &draft->edit.routing_key, err);
}

void draft_close(struct draft *draft, bool applied, struct error *err)
{
    if (!applied && draft->changed)
        error_wrap(err, "your changes are kept in %s", draft->path);
    else if (draft->path)
        unlink(draft->path);
    free(draft->path);
    free(draft->json_bytes);
    free(draft->before);
    free(draft->after);
    json_decref(draft->names[PART_EXCHANGE]);
    json_decref(draft->names[PART_ROUTING_KEY]);
}
