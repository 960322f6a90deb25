// Does independent pieces of work on several threads, and hands their results to the calling thread
// in order. Only a few results wait at a time, so memory does not grow with their number.
#ifndef GPUSHIM_MODEL_PARALLEL_H
#define GPUSHIM_MODEL_PARALLEL_H

#include <stddef.h>

struct parallel {
    size_t count, result_bytes;
    void *context;

    // On any thread, several at once. The result starts zeroed. It may warn, fail and demangle, but
    // may not change what it shares with other pieces.
    void (*work)(void *context, size_t index, void *result);

    // On the calling thread, by rising index. It frees what the result holds.
    void (*take)(void *context, size_t index, void *result);
};

// There is a thread for each processor that the command may use, up to a limit.
void parallel_run(const struct parallel *task);

#endif
