// Feeds the detector from standard input, with the settings of the environment, and prints its
// steps. A line is: KIND TIME SPAN AMOUNT THREAD NAME, where KIND -1 only lets time pass.
#include "trace/common/detector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct settings settings;
static uint64_t now_ns;

static void complain(void *context, bool fatal, const char *message) {
    (void)context;
    (void)fatal;
    fprintf(stderr, "%s\n", message);
    exit(2);
}

static void print(void *context, const struct found_step *step) {
    (void)context;
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d %d %" PRIu64
           "\n",
           step->number, step->start_ns, step->end_ns, step->launches, step->sync_ns,
           step->peak_bytes, step->stage, step->source, now_ns);
}

static void feed_line(struct detector *detector, char *line) {
    long kind = strtol(line, &line, 10);
    struct step_event event = {.kind = (uint8_t)kind};
    now_ns = event.time_ns = strtoull(line, &line, 10);
    event.span_ns = strtoull(line, &line, 10);
    event.amount = strtoull(line, &line, 10);
    event.thread = (uint32_t)strtoul(line, &line, 10);
    const char *name = line + strspn(line, " ");
    size_t size = strcspn(name, "\n");
    struct name_traits traits = {(uint32_t)strtoul(name, NULL, 10), 0};
    if (kind == EVENT_LAUNCH)
        traits = detector_kernel_traits(&settings, name, size);
    else if (kind == EVENT_RANGE)
        traits = detector_range_traits(&settings, name, size);
    event.identity = traits.identity;
    event.traits = traits.traits;
    if (kind < 0)
        detector_idle(detector, now_ns);
    else if (kind != EVENT_RANGE || traits.traits)
        detector_feed(detector, &event);
}

int main(void) {
    settings_load(&settings, environ, complain, NULL);
    void *memory = calloc(1, detector_bytes());
    if (!memory)
        return 2;
    struct detector *detector = detector_init(memory, &settings, 1, print, NULL);
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0)
        feed_line(detector, line);
    now_ns = UINT64_MAX;
    detector_finish(detector);
    free(line);
    free(memory);
    return 0;
}
