// Writes records with the keys, flows and spacing of torch.profiler's own export. Tensors are left
// out, as they are there by default.
#include "tests/bench/invent.h"

#include <inttypes.h>
#include <libiberty/demangle.h>

#define US_FORM "%" PRIu64 ".%03" PRIu64
#define US(ns) (ns) / 1000, (ns) % 1000

static FILE *file;
static const char *names[NAMES_LIMIT];
static uint64_t events;

static void begin(FILE *out) {
    file = out;
    fputs("\n{\n  \"schemaVersion\": 1,\n  \"deviceProperties\": [\n    {\n"
          "      \"id\": 0, \"name\": \"Invented GPU\", \"totalGlobalMem\": 85899345920,\n"
          "      \"computeMajor\": 9, \"computeMinor\": 0, \"numSms\": 132\n    }\n  ],\n"
          "  \"distributedInfo\": {\"backend\": \"nccl\", \"rank\": 0, \"world_size\": 1},\n"
          "  \"baseTimeNanoseconds\": 1700000000000000000,\n  \"traceEvents\": [",
          file);
}

struct slice {
    const char *category, *name;
    unsigned process, thread;
    uint64_t start_ns, duration_ns;
};

// Leaves the arguments open.
static void open_slice(struct slice slice) {
    fprintf(file,
            "%s\n  {\n    \"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": %u, "
            "\"tid\": %u,\n    \"ts\": " US_FORM ", \"dur\": " US_FORM
            ",\n    \"args\": {\n      \"External id\": %" PRIu64 ", ",
            events ? "," : "", slice.category, slice.name, slice.process, slice.thread,
            US(slice.start_ns), US(slice.duration_ns), events / 4 + 1);
    events++;
}

static void close_with_flow(struct slice slice, uint64_t correlation) {
    bool starts = slice.process == PROCESS;
    fprintf(file,
            "\"correlation\": %" PRIu64 "\n    }\n  },\n  {\n    \"ph\": \"%c\", \"id\": %" PRIu64
            ", \"pid\": %u, \"tid\": %u, \"ts\": " US_FORM
            ",\n    \"cat\": \"ac2g\", \"name\": \"ac2g\"%s\n  }",
            correlation, starts ? 's' : 'f', correlation, slice.process, slice.thread,
            US(slice.start_ns), starts ? "" : ", \"bp\": \"e\"");
    events++;
}

static void add_scope(struct slice slice, uint64_t sequence) {
    open_slice(slice);
    if (sequence)
        fprintf(file, "\"Sequence number\": %" PRIu64 ", \"Fwd thread id\": %d, ", sequence,
                slice.thread == BACKWARD_THREAD);
    fprintf(file, "\"Record function id\": 0, \"Ev Idx\": %" PRIu64 "\n    }\n  }", events);
}

static void add_range(const struct record_range *range) {
    bool is_operator = range->scope == SCOPE_OPERATOR || range->scope == SCOPE_AUTOGRAD;
    add_scope((struct slice){is_operator ? "cpu_op" : "user_annotation", names[range->name],
                             PROCESS, range->thread, range->start_ns, range->duration_ns},
              range->sequence);
}

static void add_step(const struct record_step *step) {
    char name[48];
    snprintf(name, sizeof name, "ProfilerStep#%" PRIu64, step->number);
    add_scope((struct slice){"user_annotation", name, PROCESS, MAIN_THREAD, step->start_ns,
                             step->duration_ns},
              0);
}

static void add_call(const struct record_call *call) {
    struct slice slice = {"cuda_runtime", names[call->api], PROCESS,
                          call->thread,   call->start_ns,   call->duration_ns};
    open_slice(slice);
    fprintf(file, "\"cbid\": %u, ", call->api);
    close_with_flow(slice, call->correlation);
}

static void add_kernel(const struct record_kernel *kernel) {
    struct slice slice = {"kernel",       names[kernel->name], 0,
                          kernel->stream, kernel->start_ns,    kernel->duration_ns};
    open_slice(slice);
    fprintf(file,
            "\"queued\": 0, \"device\": 0, \"context\": 1,\n      \"stream\": %u,\n"
            "      \"registers per thread\": %u,\n      \"shared memory\": %u,\n"
            "      \"blocks per SM\": %f,\n      \"warps per SM\": %f,\n"
            "      \"grid\": [%u, 1, 1],\n      \"block\": [%u, 1, 1],\n"
            "      \"est. achieved occupancy %%\": 50, ",
            kernel->stream, kernel->registers, kernel->shared_bytes, kernel->grid_x / 132.0,
            kernel->grid_x / 132.0 * kernel->block_x / 32, kernel->grid_x, kernel->block_x);
    close_with_flow(slice, kernel->correlation);
}

static void add_copy(const struct record_transfer *copy) {
    struct slice slice = {
        "gpu_memcpy",     "Memcpy HtoD (Pinned -> Device)", 0, copy->stream, copy->start_ns,
        copy->duration_ns};
    open_slice(slice);
    fprintf(file, "\"device\": 0, \"context\": 1, \"stream\": %u, \"bytes\": %" PRIu64 ", ",
            copy->stream, copy->bytes);
    close_with_flow(slice, copy->correlation);
}

static void add_name(const struct record_name *name) {
    const char *demangled = cplus_demangle(name->text.data, DMGL_PARAMS | DMGL_ANSI);
    names[name->id] = demangled ? demangled : name->text.data;
}

static void add(enum record_kind kind, const void *record) {
    if (kind == RECORD_NAME)
        add_name(record);
    else if (kind == RECORD_RANGE)
        add_range(record);
    else if (kind == RECORD_STEP)
        add_step(record);
    else if (kind == RECORD_CALL)
        add_call(record);
    else if (kind == RECORD_KERNEL)
        add_kernel(record);
    else if (kind == RECORD_TRANSFER)
        add_copy(record);
}

static uint64_t end(uint64_t time_ns) {
    (void)time_ns;
    fputs("\n  ],\n  \"traceName\": \"invented.json\",\n  \"displayTimeUnit\": \"ms\"\n}\n", file);
    return events;
}

const struct form kineto_form = {begin, add, end};
