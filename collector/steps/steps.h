// Step edges and stages that the job itself gives, by a rule or through the C API. The job's
// threads, except where it says otherwise.
#ifndef GPUSHIM_COLLECTOR_STEPS_STEPS_H
#define GPUSHIM_COLLECTOR_STEPS_STEPS_H

#include "collector/calls/threads.h"

void steps_end(struct thread *thread, enum step_source source);

// The same, unless nothing has been launched in the step: waiting twice is not two steps.
void steps_end_if_busy(struct thread *thread, enum step_source source);

// gpushim_step and gpushim_stage.
void steps_end_by_api(void);
void steps_name_stage(const char *name);

// Any thread. The step thread learns of edges late, so it names the next step that it wants, and
// whichever thread begins that step makes sure that it is traced, with these RECORDS_*.
void steps_insist_on(uint64_t number, unsigned what);
uint64_t steps_edge_count(void);
// So many steps were found before the job gave its first edge.
void steps_count_from(uint64_t number);

// What the job named before CUDA started.
enum stage steps_early_stage(void);

#endif
