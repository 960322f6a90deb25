#include "trace/common/message.h"

#include "trace/common/scan.h"
#include "trace/common/stages.h"
#include "trace/common/units.h"

#include <string.h>

static const char *const verbs[] = {[VERB_UNKNOWN] = "",
                                    [VERB_STATUS] = "status",
                                    [VERB_START] = "start",
                                    [VERB_STOP] = "stop",
                                    [VERB_DUMP] = "dump"};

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

static const struct number status_numbers[] = {STATUS(steps),          STATUS(since_step_ns),
                                               STATUS(sized),          STATUS(allocated_bytes),
                                               STATUS(reserved_bytes), STATUS(peak_allocated_bytes),
                                               STATUS(typical_ns),     STATUS(source),
                                               STATUS(stage),          STATUS(tracing),
                                               STATUS(waiting),        STATUS(poll_ns),
                                               STATUS(deadline_ns),    STATUS(failed),
                                               STATUS(stalled_ns),     {0}};
static const struct number outcome_numbers[] = {
    OUTCOME(id),           OUTCOME(flags),     OUTCOME(filled_windows),
    OUTCOME(steps_wanted), OUTCOME(steps_got), {0}};
static const struct number ack_numbers[] = {ACK(id), ACK(stopped), {0}};

void message_key(const uint8_t *process_id, char key[MESSAGE_KEY_BYTES]) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < 8; i++) {
        unsigned byte = process_id[i] ^ process_id[i + 8];
        *key++ = digits[byte >> 4];
        *key++ = digits[byte & 15];
    }
    *key = '\0';
}

const char *message_distrust(struct message_file file, uint64_t user) {
    if (file.is_link)
        return "it is a link";
    if (!file.is_regular)
        return "it is not a regular file";
    if (file.owner != user && file.owner != 0)
        return "it belongs neither to the job's user nor to root";
    if (file.others_can_write)
        return "others can write to it";
    return file.size_bytes > MESSAGE_FILE_BYTES ? "it is too large" : NULL;
}

const char *message_check_label(const char *label) {
    if (!scan_is_letter(label[0]))
        return "it must start with a letter";
    for (const char *at = label; *at; at++)
        if (!scan_is_letter(*at) && !scan_is_digit(*at) && !strchr("._-", *at))
            return "it has a character that is not safe in a file name";
    return strlen(label) < SETTING_WORD_BYTES ? NULL : "that is too long";
}

// False if it had to be cut.
static bool copy(char *out, size_t capacity, const char *words) {
    size_t length = strnlen(words, capacity - 1);
    memcpy(out, words, length);
    out[length] = '\0';
    return !words[length];
}

static void add(char *text, const char *words) {
    size_t length = strlen(text);
    copy(text + length, MESSAGE_TEXT_BYTES - length, words);
}

static void add_number(char *text, const char *before, uint64_t number, const char *after) {
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    add(text, before);
    add(text, first);
    add(text, after);
}

static void add_spans(char *text, const char *name, const struct spans *spans, const char *unit) {
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->items[i];
        add(text, i ? "," : name);
        if (!span->relative)
            add_number(text, "", span->first, unit);
        if (span->length > UNITS_LIMIT)
            add(text, "-");
        else
            add_number(text, "+", span->length, unit);
        if (span->period)
            add_number(text, "/", span->period, unit);
    }
}

static void add_stages(char *text, const struct stage_window *stages) {
    const char *before = " stages=";
    for (enum stage stage = STAGE_PREFILL; stage <= STAGE_DECODE; stage++) {
        if (!stages[stage].count)
            continue;
        add(text, before);
        add_number(text, stage == STAGE_PREFILL ? "prefill:" : "decode:", stages[stage].skip, "");
        add_number(text, "+", stages[stage].count, "");
        before = ",";
    }
}

void message_write_request(const struct message_request *request, char text[MESSAGE_TEXT_BYTES]) {
    copy(text, MESSAGE_TEXT_BYTES, verbs[request->verb]);
    add_number(text, " id=", request->id, " run=");
    add(text, request->run);
    add_spans(text, " steps=", &request->steps, "");
    add_spans(text, " time=", &request->time, "ns");
    add_stages(text, request->stages);
    if (request->has_record)
        add_number(text, " record=", request->record, "");
    add(text, request->label[0] ? " label=" : "");
    add(text, request->label);
    add(text, " to=");
}

// The next NAME=VALUE word, or NULL. A word with no equals sign has an empty value.
static const char *next_name(char **line, const char **value) {
    char *word = strsep(line, " "), *rest = word;
    strsep(&rest, "=");
    *value = rest ? rest : "";
    return word;
}

static bool read_request_word(const char *name, const char *value,
                              struct message_request *request) {
    uint64_t record;
    if (strcmp(name, "id") == 0)
        return !units_parse_count(value, &request->id);
    if (strcmp(name, "run") == 0)
        return copy(request->run, sizeof request->run, value);
    if (strcmp(name, "steps") == 0)
        return !spans_parse(value, SPAN_COUNTS, &request->steps);
    if (strcmp(name, "time") == 0)
        return !spans_parse(value, SPAN_TIMES, &request->time);
    if (strcmp(name, "stages") == 0)
        return !stages_parse_windows(value, request->stages);
    if (strcmp(name, "label") == 0)
        return !message_check_label(value) && copy(request->label, sizeof request->label, value);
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
    for (enum message_verb each = VERB_STATUS; understood && each <= VERB_DUMP; each++)
        if (strcmp(verb, verbs[each]) == 0)
            request->verb = each;
    return addressed && request->id;
}

static void add_numbers(char *text, const char *kind, const struct number *numbers,
                        const void *from) {
    add(text, kind);
    for (; numbers->name; numbers++) {
        uint64_t value;
        memcpy(&value, (const char *)from + numbers->offset, sizeof value);
        add(text, " ");
        add(text, numbers->name);
        add_number(text, "=", value < UNITS_LIMIT ? value : UNITS_LIMIT, "");
    }
}

// A refusal is a sentence, so it takes the rest of its line, after a tab.
void message_write_reply(const struct message_reply *reply, char text[MESSAGE_TEXT_BYTES]) {
    text[0] = '\0';
    add_numbers(text, "status", status_numbers, &reply->status);
    for (size_t i = 0; i < reply->ack_count; i++) {
        add_numbers(text, "\nack", ack_numbers, &reply->acks[i]);
        add(text, reply->acks[i].refusal[0] ? "\t" : "");
        add(text, reply->acks[i].refusal);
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
    copy(ack->refusal, sizeof ack->refusal, line ? line : "");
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
