// Feeds the detector and the splitter from standard input, with the settings of the environment,
// and prints their steps. A line is: KIND TIME SPAN AMOUNT THREAD NAME.
#include "trace/common/detector.h"
#include "trace/common/phases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Kinds of line that are no event: time passes; a thread gets its name; events of the kinds in
// AMOUNT are lost for SPAN.
enum { LINE_IDLE = -1, LINE_THREAD = -2, LINE_LOSS = -3 };

static struct settings settings;
static struct splitter *splitter;
static uint32_t autograd_thread;
static uint64_t now_ns;

static void complain(void *context, bool fatal, const char *message) {
    (void)context;
    (void)fatal;
    fprintf(stderr, "%s\n", message);
    exit(2);
}

static void print_split(struct split split) {
    printf(" %d %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRId64 " %" PRId64, split.source,
           split.sizes, split.peak_allocated_bytes, split.peak_reserved_bytes,
           split.allocated_bytes, split.knows_host ? (int64_t)split.host_bytes : -1,
           split.knows_allocations ? (int64_t)split.allocations : -1);
    for (size_t phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++)
        printf(" %" PRIu64 " %" PRIu64, split.times_ns[phase], split.peaks_bytes[phase]);
    for (size_t i = 0; i < split.stretch_count; i++)
        printf(" %" PRIu64 " %d", split.stretches[i].start_ns, split.stretches[i].phase);
    putchar('\n');
}

static void print(void *context, const struct found_step *step) {
    (void)context;
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d %d %" PRIu64,
           step->number, step->start_ns, step->end_ns, step->launches, step->sync_ns,
           step->peak_bytes, step->stage, step->source, now_ns);
    print_split(phases_split(splitter, step->start_ns, step->end_ns));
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
    event.by_autograd = autograd_thread && event.thread == autograd_thread;
    if (kind == LINE_IDLE)
        detector_idle(detector, now_ns);
    else if (kind == LINE_THREAD && phases_is_autograd_thread(name, size))
        autograd_thread = event.thread;
    else if (kind == LINE_LOSS)
        phases_lose(splitter, (unsigned)event.amount, now_ns + event.span_ns);
    if (kind < 0 || (kind == EVENT_RANGE && !traits.traits))
        return;
    phases_feed(splitter, &event);
    if (kind < EVENT_TENSORS)
        detector_feed(detector, &event);
}

int main(void) {
    settings_load(&settings, environ, complain, NULL);
    void *memory = calloc(1, detector_bytes());
    splitter = calloc(1, phases_bytes());
    if (!memory || !splitter)
        abort();
    struct detector *detector = detector_init(memory, &settings, 1, print, NULL);
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0)
        feed_line(detector, line);
    now_ns = UINT64_MAX;
    detector_finish(detector);
    free(line);
    free(memory);
    free(splitter);
    return 0;
}
