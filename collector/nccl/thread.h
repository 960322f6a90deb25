// What the collector keeps of one thread's dealings with NCCL.
#ifndef GPUSHIM_COLLECTOR_NCCL_THREAD_H
#define GPUSHIM_COLLECTOR_NCCL_THREAD_H

#include <stdatomic.h>
#include <stdint.h>

struct ties;

struct nccl_thread {
    // Any thread may read these: the NCCL function that it is in or NULL, and its open groups.
    _Atomic(const char *) function;
    atomic_uint depth;
    // The owner's alone.
    const void *frame; // as in a driver_call
    struct ties *ties; // NULL until it first makes a traced operation
};

#endif
