#include "collector/cupti/graphs.h"

#include <cupti_driver_cbid.h>

#include "collector/base/slots.h"
#include "collector/calls/threads.h"
#include "collector/cupti/library.h"

// Before CUDA 12.6 CUPTI was known to crash as it attached again, and 13.0 is the oldest tried.
enum { OLDEST_SAFE_VERSION = 130000 };

// clang-format off
#define CHANGES(F) \
    F(ExecUpdate) F(ExecUpdate_v2) F(ExecKernelNodeSetParams) F(ExecKernelNodeSetParams_v2) \
    F(ExecMemcpyNodeSetParams) F(ExecMemsetNodeSetParams) F(ExecHostNodeSetParams) \
    F(ExecChildGraphNodeSetParams) F(ExecEventRecordNodeSetEvent) F(ExecEventWaitNodeSetEvent) \
    F(ExecExternalSemaphoresSignalNodeSetParams) F(ExecExternalSemaphoresWaitNodeSetParams) \
    F(ExecBatchMemOpNodeSetParams) F(NodeSetEnabled)
// clang-format on
#define ID(name) CUPTI_DRIVER_TRACE_CBID_cuGraph##name
#define LISTED(name) ID(name),

// CUDA 12.0's headers do not name cuGraphExecNodeSetParams.
enum { EXEC_NODE_SET_PARAMS = 714 };

const uint32_t graphs_changes[] = {CHANGES(LISTED) EXEC_NODE_SET_PARAMS};
const size_t graphs_change_count = sizeof graphs_changes / sizeof *graphs_changes;

// Uploading bars finalizing for good, as does any way round the gate.
static atomic_bool exist, are_barred, are_exposed;

void graphs_note_ready(unsigned long long flags) {
    if (!exist)
        exist = true;
    // A graph that kernels launch is uploaded too, and runs where CUPTI does not see it start.
    if (flags & (CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        are_barred = true;
}

void graphs_bar(void) {
    are_barred = true;
    exist = true;
}

#define CASE(name) case ID(name):
HOT void graphs_note_return(uint32_t callback_id, const CUresult *result) {
    switch (callback_id) {
        CHANGES(CASE)
    case EXEC_NODE_SET_PARAMS:
        graphs_expose();
        break;
    case ID(Launch):
    case ID(Launch_ptsz):
        if (!result || *result != CUDA_SUCCESS)
            graphs_expose();
        if (!threads_local.thread || !threads_local.thread->driver.frame)
            graphs_bar();
        break;
    default:
        break;
    }
}

void graphs_expose(void) {
    are_exposed = true;
}

void graphs_note_finalized(void) {
    are_exposed = false;
}

// A thread without a slot may have made one unseen.
bool graphs_exist(void) {
    return exist || threads_any_refused();
}

bool graphs_survive_finalizing(void) {
    if (threads_any_refused())
        return false;
    return !exist || (!are_exposed && !are_barred && cupti.version >= OLDEST_SAFE_VERSION);
}
