// The texts of a timeline by number, so that a format spells each of them once. Ours are in
// torch.profiler's words. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_DRAWING_WORDS_H
#define GPUSHIM_EXPORT_TIMELINE_DRAWING_WORDS_H

#include "trace/model/catalog.h"

// W(CONSTANT, text). The first few are arguments that a format with tracks and flows can do
// without.
#define DRAWING_WORDS(W)                        \
    W(DEVICE, "device")                         \
    W(STREAM, "stream")                         \
    W(CORRELATION, "correlation")               \
    W(EXTERNAL_ID, "External id")               \
    W(OWN, "gpushim")                           \
    W(KERNEL, "kernel")                         \
    W(COPY, "gpu_memcpy")                       \
    W(MEMSET, "gpu_memset")                     \
    W(UNTIMED, "gpu_untimed")                   \
    W(RUNTIME, "cuda_runtime")                  \
    W(DRIVER, "cuda_driver")                    \
    W(SYNC, "cuda_sync")                        \
    W(OPERATOR, "cpu_op")                       \
    W(ANNOTATION, "user_annotation")            \
    W(PHASE, "phase")                           \
    W(COLLECTIVE, "collective")                 \
    W(INSTANT, "cpu_instant_event")             \
    W(MEMORY, "memory")                         \
    W(SENSOR, "sensor")                         \
    W(MEMORY_EVENT, "[memory]")                 \
    W(CUDA_MEMORY_EVENT, "[cuda memory]")       \
    W(STREAM_WAIT, "Stream Wait Event")         \
    W(CUDA_TOTAL, "CUDA allocations")           \
    W(PINNED_TOTAL, "Pinned memory")            \
    W(USED, "GPU memory, all processes")        \
    W(RESIDENT, "Resident memory")              \
    W(ALLOCATED, "Tensors allocated")           \
    W(RESERVED, "Tensors reserved")             \
    W(CLOCK, "SM clock")                        \
    W(POWER, "Power")                           \
    W(TEMPERATURE, "Temperature")               \
    W(MEGAHERTZ, "MHz")                         \
    W(MILLIWATTS, "mW")                         \
    W(CELSIUS, "degrees C")                     \
    W(BYTES, "bytes")                           \
    W(BANDWIDTH, "memory bandwidth (GB/s)")     \
    W(EVENT, "event")                           \
    W(STATUS, "status")                         \
    W(CAPTURED, "captured")                     \
    W(GRAPH, "graph id")                        \
    W(GRID, "grid")                             \
    W(BLOCK, "block")                           \
    W(REGISTERS, "registers per thread")        \
    W(SHARED, "shared memory")                  \
    W(STREAM_ZERO, "stream 0")                  \
    W(WAIT_ON, "wait_on_stream")                \
    W(DOMAIN, "domain")                         \
    W(UNCLOSED, "unclosed")                     \
    W(SEQUENCE, "Sequence number")              \
    W(CLASS, "class")                           \
    W(INPUTS, "inputs")                         \
    W(BACKWARD, "backward")                     \
    W(LABEL, "label")                           \
    W(TRACED, "traced")                         \
    W(LAUNCHES, "launches")                     \
    W(STAGE, "stage")                           \
    W(DEVICE_TYPE, "Device Type")               \
    W(DEVICE_ID, "Device Id")                   \
    W(ADDRESS, "Addr")                          \
    W(CHANGE, "Bytes")                          \
    W(TOTAL_ALLOCATED, "Total Allocated")       \
    W(TOTAL_RESERVED, "Total Reserved")         \
    W(TENSOR, "tensor")                         \
    W(MODULE, "module")                         \
    W(MOMENT, "moment")                         \
    W(COLLECTIVE_NAME, "Collective name")       \
    W(ELEMENTS_IN, "In msg nelems")             \
    W(ELEMENTS_OUT, "Out msg nelems")           \
    W(ELEMENT_TYPE, "dtype")                    \
    W(GROUP_SIZE, "Group size")                 \
    W(GROUP_NAME, "Process Group Name")         \
    W(GROUP_LABEL, "Process Group Description") \
    W(GROUP_RANKS, "Process Group Ranks")       \
    W(TO, "Dst Rank")                           \
    W(FROM, "Src Rank")

#define WORD_CONSTANT(constant, text) WORD_##constant,
enum { DRAWING_WORDS(WORD_CONSTANT) WORDS_OURS, WORD_LAST_DISPENSABLE = WORD_OWN };

// It stands for a text that is not kept, and only until the next range is named.
#define WORD_PASSING UINT32_MAX

// How a trace's name is put.
enum spelling {
    AS_RECORDED,
    AS_DEMANGLED,
    AS_RANGE, // so that no tool takes it for a step
    AS_NODE,
    AS_MODULE,
    SPELLINGS
};

struct drawing_words {
    struct dictionary kept;
    size_t bytes;
    LIST(char) passing;
    LIST(uint32_t) of_names; // SPELLINGS for each of the current trace's names: a word plus 1, or 0
};

void drawing_words_init(struct drawing_words *words);
void drawing_words_free(struct drawing_words *words);
void drawing_words_next_trace(struct drawing_words *words);

struct text word_text(const struct drawing_words *words, uint32_t word);

// For texts of which a trace has few.
uint32_t word_kept(struct drawing_words *words, struct text text);
uint32_t word_of_new_name(struct drawing_words *words, struct catalog *catalog, uint32_t name,
                          enum spelling spelling);

static inline uint32_t word_of_name(struct drawing_words *words, struct catalog *catalog,
                                    uint32_t name, enum spelling spelling) {
    size_t index = SPELLINGS * catalog_name_index(catalog, name) + spelling;
    if (index < words->of_names.capacity && words->of_names.items[index])
        return words->of_names.items[index] - 1;
    return word_of_new_name(words, catalog, name, spelling);
}

// For those of which it may have any number, so that it may give WORD_PASSING.
uint32_t word_of_text(struct drawing_words *words, struct text text, enum spelling spelling);

#endif
