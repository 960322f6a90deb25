// Whether the job's CUDA graphs would still run after cuptiFinalize. CUPTI alters a graph that it
// traces, and does not always put it right again: the next launch then faults, which ends the job.
// So this says yes only of the uses that have been tried at length. Any thread.
#ifndef GPUSHIM_COLLECTOR_CUPTI_GRAPHS_H
#define GPUSHIM_COLLECTOR_CUPTI_GRAPHS_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// From the hooks, inside the gate. `flags` are those of the instantiation.
void graphs_note_ready(unsigned long long flags);

// A graph is uploaded, or has been launched without passing the gate.
void graphs_bar(void);

// The ids of the driver's functions that change a graph that is ready. CUPTI must report these, and
// launches, as they return.
extern const uint32_t graphs_changes[];
extern const size_t graphs_change_count;
void graphs_note_return(uint32_t callback_id, const CUresult *result);

// The job may run while CUPTI is attached and does not record for us. That holds until it is
// finalized.
void graphs_expose(void);
void graphs_note_finalized(void);

bool graphs_exist(void);
bool graphs_survive_finalizing(void);

#endif
