// The job's CUDA contexts and stream captures. The job's threads report them from inside
// PASSAGE_STRUCTURE, so the control thread sees a steady list while it has that passage closed.
#ifndef GPUSHIM_COLLECTOR_CUDA_CONTEXTS_H
#define GPUSHIM_COLLECTOR_CUDA_CONTEXTS_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { CONTEXTS_LIMIT = 256 };

void contexts_add(CUcontext context, CUdevice device, bool primary);
void contexts_remove(CUcontext context);

// A context that the job made counts its users. Detaching returns it if that was the last, else
// NULL.
void contexts_attach(CUcontext context);
CUcontext contexts_detach(CUcontext context);

// Adds and returns the device's primary context if that exists, as it does under a green context.
CUcontext contexts_discover_primary(CUdevice device);

// The context whose end frees what the calling thread allocates: under a green one, the primary.
CUcontext contexts_current_owner(void);

// Where no hook saw them made: adds the primary contexts that exist, and notes the devices in use.
// Returns the calling thread's context if that is none of them.
CUcontext contexts_discover(void);

// After a reset or a release: the device's primary context if that has destroyed it, else NULL.
CUcontext contexts_check_primary(CUdevice device);

// The live context in a slot, or NULL. `life` differs for each context that the slot has held.
CUcontext contexts_at(int slot, uint32_t *life);
// Some live context, or NULL.
CUcontext contexts_any(void);
// False if there were ever more contexts than slots.
bool contexts_all_known(void);

extern atomic_int contexts_captures __attribute__((visibility("hidden")));

void contexts_capture_began(void);
void contexts_capture_ended(void);

static inline bool contexts_capturing(void) {
    return atomic_load(&contexts_captures) > 0;
}

#endif
