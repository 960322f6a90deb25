#include "trace/export/profiles.h"

#include "trace/export/each_process.h"
#include "trace/export/protobuf.h"

#include <inttypes.h>
#include <string.h>

// The numbers of fields in pprof's profile.proto.
enum { SAMPLE_TYPE = 1, SAMPLE = 2, MAPPING = 3, LOCATION = 4, FUNCTION = 5, STRING = 6 };
enum { TIME_NANOS = 9, COMMENT = 13, DEFAULT_SAMPLE_TYPE = 14 };
enum { TYPE_NAME = 1, TYPE_UNIT = 2, SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2 };
enum {
    ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4
};
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

static void read_flame(struct flame *flame, const struct export_request *request) {
    flame_init(flame, request->view);
    for (struct exported process = {.request = request}; each_process(&process);)
        flame_read(flame, process.trace, &process.selection, &process.notes);
}

struct pprof {
    struct protobuf buffer;
    struct dictionary strings;
};

static size_t string_of(struct pprof *pprof, struct text text) {
    return dictionary_add(&pprof->strings, text.data ? text : text_of(""));
}

static void put_string(struct pprof *pprof, unsigned field, struct text text) {
    protobuf_number(&pprof->buffer, field, string_of(pprof, text));
}

static void put_type(struct pprof *pprof, const char *name, const char *unit) {
    size_t start = protobuf_begin(&pprof->buffer, SAMPLE_TYPE);
    put_string(pprof, TYPE_NAME, text_of(name));
    put_string(pprof, TYPE_UNIT, text_of(unit));
    protobuf_end(&pprof->buffer, start);
}

// The mapping tells pprof that there is no program to look names up in.
static void put_preamble(struct pprof *pprof, const struct export_request *request) {
    static const char *const types[MEASURE_LIMIT][3] = {
        [MEASURE_TIME] = {"launched", "gpu", "nanoseconds"},
        [MEASURE_COPIED] = {"copies", "copied", "bytes"},
        [MEASURE_ALLOCATED] = {"alloc_objects", "alloc_space", "bytes"},
        [MEASURE_HELD] = {"inuse_objects", "inuse_space", "bytes"}};
    const char *const *type = types[request->view.measure];
    struct protobuf *buffer = &pprof->buffer;
    string_of(pprof, text_of(""));
    put_type(pprof, type[0], "count");
    put_type(pprof, type[1], type[2]);
    put_string(pprof, DEFAULT_SAMPLE_TYPE, text_of(type[1]));
    protobuf_number(buffer, TIME_NANOS, request->base_wall_ns);
    size_t start = protobuf_begin(buffer, MAPPING);
    protobuf_number(buffer, ID, 1);
    put_string(pprof, MAPPING_FILE, text_of("[gpushim]"));
    protobuf_number(buffer, MAPPING_HAS_FUNCTIONS, 1);
    protobuf_end(buffer, start);
    for (size_t i = 0; i < request->notes->list.count; i++) {
        char *sentence = note_sentence(&request->notes->list.items[i]);
        put_string(pprof, COMMENT, text_of(sentence));
        free(sentence);
    }
}

// With no system name, pprof leaves a name as it is, and so keeps a template's instances apart.
static void put_frame(struct pprof *pprof, const struct flame *flame, size_t index) {
    const struct flame_frame *frame = &flame->frames.items[index];
    struct protobuf *buffer = &pprof->buffer;
    size_t start = protobuf_begin(buffer, FUNCTION);
    protobuf_number(buffer, ID, index + 1);
    put_string(pprof, FUNCTION_NAME,
               paths_text(&flame->paths, frame->function ? frame->function : frame->name));
    put_string(pprof, FUNCTION_FILE, paths_text(&flame->paths, frame->file));
    protobuf_end(buffer, start);

    start = protobuf_begin(buffer, LOCATION);
    protobuf_number(buffer, ID, index + 1);
    protobuf_number(buffer, LOCATION_MAPPING, 1);
    size_t line = protobuf_begin(buffer, LOCATION_LINE);
    protobuf_number(buffer, LINE_FUNCTION, index + 1);
    protobuf_number(buffer, LINE_NUMBER, frame->line);
    protobuf_end(buffer, line);
    protobuf_end(buffer, start);
}

static void put_sample(struct protobuf *buffer, const struct flame *flame, size_t index) {
    const struct flame_node *nodes = flame->nodes.items;
    size_t start = protobuf_begin(buffer, SAMPLE), list = protobuf_begin(buffer, SAMPLE_LOCATIONS);
    for (size_t at = index; at != FLAME_ROOT; at = nodes[at].parent)
        protobuf_varint(buffer, (uint64_t)nodes[at].frame + 1);
    protobuf_end(buffer, list);
    list = protobuf_begin(buffer, SAMPLE_VALUES);
    protobuf_varint(buffer, nodes[index].count);
    protobuf_varint(buffer, lesser(nodes[index].amount, INT64_MAX));
    protobuf_end(buffer, list);
    protobuf_end(buffer, start);
}

void pprof_write(FILE *out, const struct export_request *request) {
    struct flame flame;
    struct pprof pprof = {0};
    read_flame(&flame, request);
    put_preamble(&pprof, request);
    for (size_t i = 0; i < flame.frames.count; i++)
        put_frame(&pprof, &flame, i);
    for (size_t i = 0; i < flame.nodes.count; i++) {
        if (flame.nodes.items[i].count || flame.nodes.items[i].amount)
            put_sample(&pprof.buffer, &flame, i);
        protobuf_flush(&pprof.buffer, out);
    }
    for (size_t i = 0; i < pprof.strings.texts.count; i++) {
        protobuf_text(&pprof.buffer, STRING, pprof.strings.texts.items[i]);
        protobuf_flush(&pprof.buffer, out);
    }
    protobuf_free(&pprof.buffer);
    dictionary_free(&pprof.strings);
    flame_free(&flame);
}

// The format has no escapes, so whatever it would take for its own is spelled \xNN: a semicolon, a
// colour's suffix such as _[k], a space that a line would lose, and one before a last word that is
// a number, which would be a second count.
static bool is_syntax(const char *name, const char *at, bool is_leaf) {
    if (*at == ']')
        return !at[1] && at - name >= 3 && at[-2] == '[' && at[-3] == '_';
    if (*at == ' ')
        return at == name || (is_leaf && !at[1 + strspn(at + 1, "0123456789.")]);
    return *at == ';' || (*at == '#' && at == name);
}

static void write_name(FILE *out, const char *name, bool is_leaf) {
    for (const char *at = name; *at; at++) {
        if (is_syntax(name, at, is_leaf))
            fprintf(out, "\\x%02x", (unsigned)*at);
        else
            putc_unlocked(*at, out);
    }
}

void folded_write(FILE *out, const struct export_request *request) {
    struct flame flame;
    read_flame(&flame, request);
    const struct flame_node *nodes = flame.nodes.items;
    char **names = heap_zeroed(flame.frames.count, sizeof *names);
    for (size_t i = 0; i < flame.frames.count; i++)
        names[i] = text_printable(paths_text(&flame.paths, flame.frames.items[i].name));
    LIST(uint32_t) chain = {0};
    for (size_t i = 0; i < flame.nodes.count; i++) {
        if (!nodes[i].amount)
            continue;
        for (size_t at = i; at != FLAME_ROOT; at = nodes[at].parent)
            *LIST_ADD(chain) = nodes[at].frame;
        if (!chain.count)
            fputs("(other)", out);
        while (chain.count) {
            chain.count--;
            write_name(out, names[chain.items[chain.count]], !chain.count);
            if (chain.count)
                putc_unlocked(';', out);
        }
        fprintf(out, " %" PRIu64 "\n", nodes[i].amount);
    }
    for (size_t i = 0; i < flame.frames.count; i++)
        free(names[i]);
    free(names);
    free(chain.items);
    flame_free(&flame);
}
