#include "trace/common/message.h"

#include "trace/common/scan.h"
#include "trace/common/stages.h"
#include "trace/common/units.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const verbs[] = {
    [VERB_UNKNOWN] = "", [VERB_STATUS] = "status", [VERB_START] = "start", [VERB_STOP] = "stop"};

// A struct's numbers, ended by a NULL name.
struct number {
    const char *name;
    size_t offset;
};

#define STATUS(name) \
    { #name, offsetof(struct message_status, name) }
#define OUTCOME(name) \
    { #name, offsetof(struct message_outcome, name) }
#define ACK(name) \
    { #name, offsetof(struct message_ack, name) }

static const struct number status_numbers[] = {STATUS(steps),
                                               STATUS(since_step_ns),
                                               STATUS(typical_ns),
                                               STATUS(source),
                                               STATUS(stage),
                                               STATUS(tracing),
                                               STATUS(waiting),
                                               STATUS(poll_ns),
                                               STATUS(deadline_ns),
                                               STATUS(failed),
                                               {0}};
static const struct number outcome_numbers[] = {
    OUTCOME(id),           OUTCOME(flags),     OUTCOME(filled_windows),
    OUTCOME(steps_wanted), OUTCOME(steps_got), {0}};
static const struct number ack_numbers[] = {ACK(id), ACK(stopped), {0}};

void message_key(const uint8_t *process_id, char key[MESSAGE_KEY_BYTES]) {
    for (size_t i = 0; i < 8; i++)
        snprintf(key + 2 * i, 3, "%02x", (uint8_t)(process_id[i] ^ process_id[i + 8]));
}

const char *message_distrust(const struct stat *file, uid_t user) {
    if (S_ISLNK(file->st_mode) || (S_ISREG(file->st_mode) && file->st_nlink > 1))
        return "it is a link";
    if (!S_ISREG(file->st_mode))
        return "it is not a regular file";
    if (file->st_uid != user && file->st_uid != 0)
        return "it belongs neither to the job's user nor to root";
    if (file->st_mode & (S_IWGRP | S_IWOTH))
        return "others can write to it";
    return file->st_size > MESSAGE_FILE_BYTES ? "it is too large" : NULL;
}

const char *message_check_label(const char *label) {
    if (!scan_is_letter(label[0]))
        return "it must start with a letter";
    for (const char *at = label; *at; at++)
        if (!scan_is_letter(*at) && !scan_is_digit(*at) && !strchr("._-", *at))
            return "it has a character that is not safe in a file name";
    return strlen(label) < SETTING_WORD_BYTES ? NULL : "that is too long";
}

__attribute__((format(printf, 2, 3))) static void add(char *text, const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, MESSAGE_TEXT_BYTES - length, format, arguments);
    va_end(arguments);
}

static void add_spans(char *text, const char *name, const struct spans *spans, const char *unit) {
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->items[i];
        add(text, "%s", i ? "," : name);
        if (!span->relative)
            add(text, "%" PRIu64 "%s", span->first, unit);
        if (span->length > UNITS_LIMIT)
            add(text, "-");
        else
            add(text, "+%" PRIu64 "%s", span->length, unit);
        if (span->period)
            add(text, "/%" PRIu64 "%s", span->period, unit);
    }
}

static void add_stages(char *text, const struct stage_window *stages) {
    const char *before = " stages=";
    for (enum stage stage = STAGE_PREFILL; stage <= STAGE_DECODE; stage++) {
        if (!stages[stage].count)
            continue;
        add(text, "%s%s:%" PRIu64 "+%" PRIu64, before,
            stage == STAGE_PREFILL ? "prefill" : "decode", stages[stage].skip, stages[stage].count);
        before = ",";
    }
}

void message_write_request(const struct message_request *request, char text[MESSAGE_TEXT_BYTES]) {
    text[0] = '\0';
    add(text, "%s id=%" PRIu64 " run=%s", verbs[request->verb], request->id, request->run);
    add_spans(text, " steps=", &request->steps, "");
    add_spans(text, " time=", &request->time, "ns");
    add_stages(text, request->stages);
    if (request->has_record)
        add(text, " record=%u", request->record);
    if (request->label[0])
        add(text, " label=%s", request->label);
    add(text, " to=");
}

// The next NAME=VALUE word, or NULL. A word with no equals sign has an empty value.
static const char *next_name(char **line, const char **value) {
    char *word = strsep(line, " "), *rest = word;
    strsep(&rest, "=");
    *value = rest ? rest : "";
    return word;
}

static bool copy_word(const char *value, char out[SETTING_WORD_BYTES]) {
    return snprintf(out, SETTING_WORD_BYTES, "%s", value) < SETTING_WORD_BYTES;
}

static bool read_request_word(const char *name, const char *value,
                              struct message_request *request) {
    uint64_t record;
    if (strcmp(name, "id") == 0)
        return !units_parse_count(value, &request->id);
    if (strcmp(name, "run") == 0)
        return copy_word(value, request->run);
    if (strcmp(name, "steps") == 0)
        return !spans_parse(value, SPAN_COUNTS, &request->steps);
    if (strcmp(name, "time") == 0)
        return !spans_parse(value, SPAN_TIMES, &request->time);
    if (strcmp(name, "stages") == 0)
        return !stages_parse_windows(value, request->stages);
    if (strcmp(name, "label") == 0)
        return !message_check_label(value) && copy_word(value, request->label);
    if (strcmp(name, "record") != 0)
        return true;
    request->has_record = !units_parse_count(value, &record) && record <= UINT16_MAX;
    request->record = request->has_record ? (unsigned)record : 0;
    return request->has_record;
}

bool message_read_request(char *line, const char *key, struct message_request *request) {
    memset(request, 0, sizeof *request);
    const char *verb = strsep(&line, " "), *value;
    bool understood = true, addressed = false;
    for (const char *name; (name = next_name(&line, &value));) {
        addressed |= strcmp(name, "to") == 0 && strstr(value, key);
        understood &= read_request_word(name, value, request);
    }
    for (enum message_verb each = VERB_STATUS; understood && each <= VERB_STOP; each++)
        if (strcmp(verb, verbs[each]) == 0)
            request->verb = each;
    return addressed && request->id;
}

static void add_numbers(char *text, const char *kind, const struct number *numbers,
                        const void *from) {
    add(text, "%s", kind);
    for (; numbers->name; numbers++) {
        uint64_t value;
        memcpy(&value, (const char *)from + numbers->offset, sizeof value);
        add(text, " %s=%" PRIu64, numbers->name, value < UNITS_LIMIT ? value : UNITS_LIMIT);
    }
}

// A refusal is a sentence, so it takes the rest of its line, after a tab.
void message_write_reply(const struct message_reply *reply, char text[MESSAGE_TEXT_BYTES]) {
    text[0] = '\0';
    add_numbers(text, "status", status_numbers, &reply->status);
    for (size_t i = 0; i < reply->ack_count; i++) {
        add_numbers(text, "\nack", ack_numbers, &reply->acks[i]);
        if (reply->acks[i].refusal[0])
            add(text, "\t%s", reply->acks[i].refusal);
    }
    for (size_t i = 0; i < reply->outcome_count; i++)
        add_numbers(text, "\nsaved", outcome_numbers, &reply->outcomes[i]);
    add(text, "\nend\n");
}

static bool read_numbers(char *words, const struct number *numbers, void *into) {
    const char *value;
    for (const char *name; (name = next_name(&words, &value));) {
        const struct number *number = numbers;
        while (number->name && strcmp(name, number->name) != 0)
            number++;
        if (number->name && units_parse_count(value, (uint64_t *)((char *)into + number->offset)))
            return false;
    }
    return true;
}

static bool read_reply_line(char *line, struct message_reply *reply) {
    char *words = strsep(&line, "\t");
    const char *kind = strsep(&words, " ");
    if (strcmp(kind, "status") == 0)
        return read_numbers(words, status_numbers, &reply->status);
    if (strcmp(kind, "saved") == 0)
        return reply->outcome_count < MESSAGE_OUTCOMES_LIMIT &&
               read_numbers(words, outcome_numbers, &reply->outcomes[reply->outcome_count++]);
    if (strcmp(kind, "ack") != 0)
        return true;
    if (reply->ack_count == MESSAGE_REQUESTS_LIMIT)
        return false;
    struct message_ack *ack = &reply->acks[reply->ack_count++];
    snprintf(ack->refusal, sizeof ack->refusal, "%s", line ? line : "");
    return read_numbers(words, ack_numbers, ack);
}

bool message_read_reply(char *text, struct message_reply *reply) {
    memset(reply, 0, sizeof *reply);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (strcmp(line, "end") == 0)
            return true;
        if (!read_reply_line(line, reply))
            return false;
    }
    return false;
}
