// Splits steps into forward, backward, optimizer and the rest, and gives the memory of each. Like
// the detector it is a pure function of the stream of events, with no I/O, allocation or globals. A
// splitter belongs to one thread.
#ifndef GPUSHIM_COMMON_PHASES_H
#define GPUSHIM_COMMON_PHASES_H

#include "trace/common/step_event.h"

#include <stdbool.h>
#include <stddef.h>

// It holds the launches that start in [start_ns, end_ns).
struct phase_stretch {
    uint64_t start_ns, end_ns;
    enum step_phase phase;
};

enum sizes_source { SIZES_UNKNOWN, SIZES_OF_FRAMEWORK, SIZES_OF_CUDA };

// What is unknown is 0. A peak counts the level at its start, as after reset_peak_memory_stats().
struct split {
    enum phase_source source;
    const struct phase_stretch *stretches; // they tile the step, and last until the next split
    size_t stretch_count;
    uint64_t times_ns[STEP_PHASE_LIMIT];

    enum sizes_source sizes;
    uint64_t peak_allocated_bytes, peak_reserved_bytes, peaks_bytes[STEP_PHASE_LIMIT];
    uint64_t allocated_bytes, host_bytes; // as the step ends
    uint32_t allocations;                 // rises of CUDA's total
    bool knows_host, knows_allocations;
};

struct splitter;

// So many zeroed bytes are a splitter. Only what the stream needs is touched.
size_t phases_bytes(void);

// Whether the events of a thread with this name are `by_autograd`. Any thread.
bool phases_is_autograd_thread(const char *name, size_t size);

// Takes every kind of event, with a launch's traits filled in.
void phases_feed(struct splitter *splitter, const struct step_event *event);

// Events of these kinds, one bit each, may be missing between the last one fed and `until_ns`.
void phases_lose(struct splitter *splitter, unsigned kinds, uint64_t until_ns);

// Steps come in order, each after its events. Of one that the log cannot reach, all is unknown.
struct split phases_split(struct splitter *splitter, uint64_t start_ns, uint64_t end_ns);

// For a moment after the last step that was split. It has no phase until the job has trained.
struct guess {
    enum step_phase phase;
    uint64_t steps_between; // those that seem to be over, though they have not been told
};
struct guess phases_guess(const struct splitter *splitter, uint64_t time_ns);

#endif
