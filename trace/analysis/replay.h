// Finds a stored trace's steps afresh, as trace/model/detection.h does. It belongs to the trace's
// thread.
#ifndef GPUSHIM_ANALYSIS_REPLAY_H
#define GPUSHIM_ANALYSIS_REPLAY_H

#include "trace/model/trace.h"

// From then on, the trace gives the steps and phases that were found in place of those that it
// holds.
void replay_detect_steps(struct trace *trace);

#endif
