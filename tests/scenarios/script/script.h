// A CUDA job that does what its arguments say, so that a scenario reads as a small program:
//
//     script init repeat 10 [ launch scale 5 sync ] say done
//
// It uses only the driver API and valid PTX, so it also runs on a real GPU. With no arguments it
// lists its verbs. Any thread may run verbs; those that set up or tear down need the others idle.
#ifndef GPUSHIM_SCENARIOS_SCRIPT_H
#define GPUSHIM_SCENARIOS_SCRIPT_H

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/scenarios/jobs/check.h"

struct statement {
    const struct verb *verb;
    char **words;
    struct statement *block, *next;
};

struct verb {
    const char *name;
    const char *form; // a word for each argument, then `[...]` if it takes a block
    void (*run)(const struct statement *statement);
};

// Each list ends with an empty row.
extern const struct verb flow_verbs[], process_verbs[], cuda_verbs[], memory_verbs[], nvtx_verbs[],
    flag_verbs[], fault_verbs[], tool_verbs[], tensor_verbs[], nccl_verbs[];

void script_run(const struct statement *first);

static inline uint64_t number(const struct statement *statement, int index) {
    return strtoull(statement->words[index], NULL, 0);
}

// This thread's own stream, with the job's context made current.
CUstream own_stream(void);
CUdevice own_device(void);

#endif
