// Events are most of a file, so they are put together here from ready pieces, not through json.h.
#include "trace/export/timeline/chrome_events.h"

#include "trace/export/timeline/chrome_facts.h"
#include "trace/export/timeline/chrome_inputs.h"
#include "trace/model/fields.h"

#include <string.h>

enum {
    BUFFER_BYTES = 1 << 18,
    EVENT_BYTES = 1 << 13, // the most that an event takes, but for its long words
    PIECE_BYTES = 48,
    GPU_SORT_INDEX = 5000000,
};

// A short text that is copied whole, which needs no loop.
struct piece_of_json {
    char text[PIECE_BYTES - 1];
    uint8_t size;
};

struct spelled {
    struct piece_of_json piece; // `quoted` again, if that fits; else it has no size
    struct text quoted, inputs;
};

struct chrome {
    struct json *json;
    uint64_t base_wall_ns;
    bool takes_negative;
    const struct piece_of_json *keys;
    LIST(struct spelled) words;
    LIST(struct piece_of_json) rows;
    char *at;
    char buffer[BUFFER_BYTES + EVENT_BYTES];
};

#define PUT(at, literal) ((char *)memcpy(at, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static char *put_piece(char *at, const struct piece_of_json *piece) {
    memcpy(at, piece, sizeof *piece);
    return at + piece->size;
}

// The eight digits of a number below 10^8, as bytes from 0 to 9, the first digit lowest.
static inline uint64_t eight_digits(uint32_t number) {
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0xf000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

static char *put_digits(char *at, uint64_t digits, unsigned skipped) {
    uint64_t letters = (digits | 0x3030303030303030) >> 8 * skipped;
    memcpy(at, &letters, sizeof letters);
    return at + 8 - skipped;
}

static inline char *put_short(char *at, uint32_t number) {
    uint64_t digits = eight_digits(number);
    return put_digits(at, digits, (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

static inline char *put_number(char *at, uint64_t number) {
    const uint64_t eight = 100000000;
    if (number < 10) {
        *at = (char)('0' + number);
        return at + 1;
    }
    if (number < eight)
        return put_short(at, (uint32_t)number);
    uint64_t upper = number / eight;
    at = put_short(at, (uint32_t)(upper < eight ? upper : upper / eight));
    if (upper >= eight)
        at = put_digits(at, eight_digits((uint32_t)(upper % eight)), 0);
    return put_digits(at, eight_digits((uint32_t)(number % eight)), 0);
}

static inline char *put_thousandths(char *at, uint64_t thousandths) {
    at = put_number(at, thousandths / 1000);
    uint32_t rest = (uint32_t)(thousandths % 1000);
    uint32_t letters = '.' | rest / 100 << 8 | rest / 10 % 10 << 16 | rest % 10 << 24 | 0x30303000;
    return (char *)memcpy(at, &letters, sizeof letters) + sizeof letters;
}

static char *flush(struct chrome *chrome, const char *end) {
    fwrite_unlocked(chrome->buffer, 1, (size_t)(end - chrome->buffer), chrome->json->out);
    return chrome->at = chrome->buffer;
}

static char *put_text(struct chrome *chrome, char *at, struct text text) {
    if ((size_t)(at - chrome->buffer) + text.size <= BUFFER_BYTES)
        return mempcpy(at, text.data, text.size);
    at = flush(chrome, at);
    fwrite_unlocked(text.data, 1, text.size, chrome->json->out);
    return at;
}

static struct spelled *spelled_of(struct chrome *chrome, uint32_t word) {
    LIST_RESERVE(chrome->words, (size_t)word + 1);
    return &chrome->words.items[word];
}

static char *put_long_or_new(struct drawing *drawing, char *at, uint32_t word) {
    struct chrome *chrome = drawing->pen_state;
    struct spelled passing = {0};
    struct spelled *spelled = word == WORD_PASSING ? &passing : spelled_of(chrome, word);
    if (!spelled->quoted.data)
        spelled->quoted = text_of(json_quote(word_text(&drawing->words, word)));
    if (spelled->quoted.size <= sizeof spelled->piece.text) {
        memcpy(spelled->piece.text, spelled->quoted.data, spelled->quoted.size);
        spelled->piece.size = (uint8_t)spelled->quoted.size;
    }
    at = put_text(chrome, at, spelled->quoted);
    free((char *)passing.quoted.data);
    return at;
}

static inline char *put_word(struct drawing *drawing, char *at, uint32_t word) {
    const struct chrome *chrome = drawing->pen_state;
    if (word < chrome->words.capacity && chrome->words.items[word].piece.size)
        return put_piece(at, &chrome->words.items[word].piece);
    return put_long_or_new(drawing, at, word);
}

static char *put_inputs(struct drawing *drawing, char *at, uint32_t word) {
    struct text *inputs = &spelled_of(drawing->pen_state, word)->inputs;
    if (!inputs->data)
        *inputs = text_of(chrome_inputs(word_text(&drawing->words, word)));
    return put_text(drawing->pen_state, at, *inputs);
}

static char *put_argument(struct drawing *drawing, char *at, const struct argument *argument) {
    const struct chrome *chrome = drawing->pen_state;
    if (argument->type == VALUE_INPUTS)
        return put_inputs(drawing, at, (uint32_t)argument->number);
    at = put_piece(at, &chrome->keys[argument->key]);
    switch (argument->type) {
    case VALUE_NUMBER:
        return put_number(at, argument->number);
    case VALUE_NEGATIVE:
        return put_number(PUT(at, "-"), argument->number);
    case VALUE_THOUSANDTHS:
        return put_thousandths(at, argument->number);
    case VALUE_FLAG:
        return argument->number ? PUT(at, "true") : PUT(at, "false");
    case VALUE_WORD:
        return put_word(drawing, at, (uint32_t)argument->number);
    default:
        at = put_number(PUT(at, "["), argument->triple[0]);
        at = put_number(PUT(at, ","), argument->triple[1]);
        at = put_number(PUT(at, ","), argument->triple[2]);
        return PUT(at, "]");
    }
}

// The numbers of a record that follow its times, as chrome_facts.h describes.
static char *put_record(char *at, enum record_kind kind, const void *record) {
    const struct schema_kind *schema = schema_kind(kind);
    char *first = at = PUT(at, "\"gpushim\":{");
    for (const struct schema_field *field = schema->fields + 1;
         field < schema->fields + schema->field_count; field++) {
        if (field->role == ROLE_SPAN || field->type > FIELD_U64 || !field_number(field, record))
            continue;
        at = stpcpy(at == first ? PUT(at, "\"") : PUT(at, ",\""), field->name);
        at = put_number(PUT(at, "\":"), field_number(field, record));
    }
    return PUT(at, "}");
}

static char *put_row(char *at, struct row_id row) {
    at = put_number(PUT(at, ",\"pid\":"), row.pid);
    return put_number(PUT(at, ",\"tid\":"), row.tid);
}

// Only another trace's base can be later than an event.
static inline char *put_place(const struct chrome *chrome, char *at, const struct drawn *event) {
    at = event->shape == SHAPE_COUNTER ? put_row(at, event->row)
                                       : put_piece(at, &chrome->rows.items[event->row.number]);
    at = PUT(at, ",\"ts\":");
    if (event->wall_ns < chrome->base_wall_ns && chrome->takes_negative)
        return put_thousandths(PUT(at, "-"), chrome->base_wall_ns - event->wall_ns);
    return put_thousandths(at, floored_difference(event->wall_ns, chrome->base_wall_ns));
}

static char *put_flow(const struct chrome *chrome, char *at, const struct drawn *event) {
    at = event->flow == FLOW_STARTS ? PUT(at, ",\n{\"ph\":\"s\"")
                                    : PUT(at, ",\n{\"ph\":\"f\",\"bp\":\"e\"");
    at = put_place(chrome, PUT(at, ",\"cat\":\"ac2g\",\"name\":\"ac2g\""), event);
    at = put_number(PUT(at, ",\"id\":"), event->link);
    return PUT(at, "}");
}

// Viewers draw each argument of a counter, so its record stands beside them.
static char *put_arguments(struct drawing *drawing, char *at, const struct drawn *event) {
    bool beside = event->shape == SHAPE_COUNTER;
    if (event->kind && beside)
        at = put_record(PUT(at, ","), event->kind, event->record);
    at = PUT(at, ",\"args\":{");
    for (size_t i = 0; i < event->count; i++)
        at = put_argument(drawing, i ? PUT(at, ",") : at, &event->arguments[i]);
    if (event->kind && !beside)
        at = put_record(event->count ? PUT(at, ",") : at, event->kind, event->record);
    return PUT(at, "}}");
}

static void write_event(struct drawing *drawing, const struct drawn *event) {
    struct chrome *chrome = drawing->pen_state;
    char *at = chrome->at < chrome->buffer + BUFFER_BYTES ? chrome->at : flush(chrome, chrome->at);
    if (chrome->json->follows)
        at = PUT(at, ",");
    chrome->json->follows = true;
    at = event->shape == SHAPE_SLICE     ? PUT(at, "\n{\"ph\":\"X\",\"cat\":")
         : event->shape == SHAPE_INSTANT ? PUT(at, "\n{\"ph\":\"i\",\"s\":\"t\",\"cat\":")
                                         : PUT(at, "\n{\"ph\":\"C\",\"cat\":");
    at = put_word(drawing, at, event->category);
    at = put_word(drawing, PUT(at, ",\"name\":"), event->name);
    at = put_place(chrome, at, event);
    if (event->shape == SHAPE_SLICE)
        at = put_thousandths(PUT(at, ",\"dur\":"), event->duration_ns);
    at = put_arguments(drawing, at, event);
    chrome->at = event->flow ? put_flow(chrome, at, event) : at;
}

static struct json *open_metadata(struct chrome *chrome, const char *name, struct row_id row) {
    struct json *json = chrome->json;
    flush(chrome, chrome->at);
    json_row(json);
    json_string(json, "ph", "M");
    json_string(json, "name", name);
    json_number(json, "ts", 0);
    json_number(json, "pid", row.pid);
    json_number(json, "tid", row.tid);
    json_object(json, "args");
    return json;
}

static void close_metadata(struct json *json) {
    json_end_object(json);
    json_end_object(json);
}

static void write_sort_index(struct chrome *chrome, const char *name, struct row_id row,
                             uint64_t index) {
    json_number(open_metadata(chrome, name, row), "sort_index", index);
    close_metadata(chrome->json);
}

static void write_process(struct drawing *drawing, uint64_t pid, uint16_t device) {
    struct chrome *chrome = drawing->pen_state;
    struct row_id row = {.pid = pid};
    bool on_host = device == DEVICE_HOST;
    if (on_host && drawing->is_guest)
        return;
    struct json *json = open_metadata(chrome, "process_name", row);
    json_string(json, "name", drawing->label);
    if (!drawing->is_guest) {
        json_object(json, "gpushim");
        json_number(json, "process", drawing->index);
        if (on_host)
            chrome_write_facts(json, drawing->trace, chrome->base_wall_ns,
                               drawing_is_filtered(drawing));
        json_end_object(json);
    }
    close_metadata(json);
    char labels[16];
    snprintf(labels, sizeof labels, "GPU %u", device);
    json_string(open_metadata(chrome, "process_labels", row), "labels", on_host ? "CPU" : labels);
    close_metadata(json);
    write_sort_index(chrome, "process_sort_index", row,
                     on_host ? drawing->index : GPU_SORT_INDEX + drawing->index * 64 + device);
}

static void write_row(struct drawing *drawing, struct row_id row, const struct row_look *look) {
    struct chrome *chrome = drawing->pen_state;
    char text[2 * PIECE_BYTES];
    struct piece_of_json *piece = LIST_ADD(chrome->rows);
    piece->size = (uint8_t)(put_row(text, row) - text);
    memcpy(piece->text, text, piece->size);
    if (drawing->is_guest)
        return;
    char *name = heap_printf("%s%s", look->name, look->is_extra ? " (overlapping)" : "");
    json_string(open_metadata(chrome, "thread_name", row), "name", name);
    close_metadata(chrome->json);
    write_sort_index(chrome, "thread_sort_index", row, look->sort_index);
    free(name);
}

void chrome_write_events(struct json *json, struct drawing *drawing) {
#define WORD_KEY(constant, text) {"\"" text "\":", sizeof(text) + 2},
    static const struct piece_of_json keys[] = {DRAWING_WORDS(WORD_KEY)};
    static const struct pen pen = {write_process, write_row, write_event, false};
    struct chrome *chrome = heap_zeroed(1, sizeof *chrome);
    chrome->json = json;
    chrome->keys = keys;
    chrome->base_wall_ns = drawing->request->base_wall_ns;
    chrome->takes_negative = drawing->request->other;
    chrome->at = chrome->buffer;
    drawing->pen = &pen;
    drawing->pen_state = chrome;
    drawing_draw(drawing);
    flush(chrome, chrome->at);
    for (size_t i = 0; i < chrome->words.capacity; i++) {
        free((char *)chrome->words.items[i].quoted.data);
        free((char *)chrome->words.items[i].inputs.data);
    }
    free(chrome->words.items);
    free(chrome->rows.items);
    free(chrome);
}
