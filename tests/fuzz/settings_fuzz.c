// The input is each setting's value in turn, a list of spans, and a whole environment by lines.
#include "tests/fuzz/fuzz.h"
#include "trace/common/settings.h"

#include <string.h>

enum { VARIABLES_LIMIT = 16 };

static struct settings settings, before;

static void try_values(const char *value) {
    size_t count;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; i < count; i++) {
        memcpy(&before, &settings, sizeof before);
        if (table[i].parse(value, &settings))
            EXPECT(memcmp((char *)&before, (char *)&settings, sizeof before) == 0);
    }
}

// From edge to edge, the three queries must agree.
static void try_spans(const char *text, enum span_unit unit) {
    struct spans spans;
    if (spans_parse(text, unit, &spans))
        return;
    uint64_t point = 0;
    for (int edges = 0; edges < 16 && point != SPAN_FOREVER; edges++) {
        uint64_t edge = spans_next_edge(&spans, point);
        bool inside = spans_contain(&spans, point);
        EXPECT(edge > point && spans_contain(&spans, edge - 1) == inside);
        EXPECT(spans_next_inside(&spans, point) == (inside ? point : edge));
        point = edge;
    }
}

static void check_complaint(void *context, bool fatal, const char *message) {
    *(bool *)context |= fatal;
    for (const char *at = message; *at; at++)
        EXPECT((unsigned char)*at >= ' ' && *at != '\x7f');
}

static void try_environment(char *lines) {
    char *environment[VARIABLES_LIMIT + 1] = {0};
    for (size_t i = 0; i < VARIABLES_LIMIT; i++)
        environment[i] = strsep(&lines, "\n");
    bool fatal = false, good = settings_load(&settings, environment, check_complaint, &fatal);
    EXPECT(good != fatal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = heap_copy((const char *)data, size);
    try_values(text);
    try_spans(text, SPAN_COUNTS);
    try_spans(text, SPAN_TIMES);
    try_environment(text);
    free(text);
    return 0;
}
