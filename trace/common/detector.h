// Finds a job's steps and their stages in the stream of its CUDA calls. It is a pure function of
// that stream, so the shim, the command and the tests all run the same code. No I/O, allocation or
// globals. A detector belongs to one thread; the two functions on names suit any thread.
#ifndef GPUSHIM_COMMON_DETECTOR_H
#define GPUSHIM_COMMON_DETECTOR_H

#include "trace/common/settings.h"

// What the detector needs to know of a name. These run on the job's threads: once for each kernel,
// and once for each NVTX range or mark, which is no event if it has no traits.
struct name_traits {
    uint32_t identity;
    uint16_t traits;
};
struct name_traits detector_kernel_traits(const struct settings *settings, const char *name,
                                          size_t size);
struct name_traits detector_range_traits(const struct settings *settings, const char *label,
                                         size_t size);

// Gets each step once, in order, and for good. That may be some steps after it ended.
typedef void step_handler(void *context, const struct found_step *step);

struct detector;

// `memory` is this many zeroed bytes, of which only what the stream needs is touched.
size_t detector_bytes(void);

// With any rule but `auto` and `optimizer`, edges come only from EVENT_EDGE, step 0 starts at
// `start_ns`, and each step starts where the last one ended. `settings` must outlive the detector.
struct detector *detector_init(void *memory, const struct settings *settings, uint64_t start_ns,
                               step_handler *handle, void *context);

// Times never fall.
void detector_feed(struct detector *detector, const struct step_event *event);

// No event has come up to this time: a job that has gone idle has finished its last step.
void detector_idle(struct detector *detector, uint64_t now_ns);

// The program has opened a window. If gpushim_step comes before detector_end_window, its step began
// here, whatever else was found since; until one of the two, found steps are kept back.
void detector_begin_window(struct detector *detector, uint64_t now_ns);
void detector_end_window(struct detector *detector);
bool detector_awaits_edge(const struct detector *detector);

// Gives the steps that edges have ended without waiting to see more of their stages.
void detector_hand_in(struct detector *detector);

// The stream is over.
void detector_finish(struct detector *detector);

#endif
