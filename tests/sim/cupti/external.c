// External correlation ids, by which torch.profiler ties GPU work to its operators, and the other
// functions that only it calls.
#include "tests/sim/cupti/state.h"

enum { DEPTH_LIMIT = 64 };

static _Thread_local struct {
    uint64_t ids[DEPTH_LIMIT];
    unsigned depth;
} stacks[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];

bool external_top(CUpti_ExternalCorrelationKind kind, uint64_t *id) {
    if (stacks[kind].depth > 0)
        *id = stacks[kind].ids[stacks[kind].depth - 1];
    return stacks[kind].depth > 0;
}

SIM_EXPORT CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                              uint64_t id) {
    if (kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE || stacks[kind].depth == DEPTH_LIMIT)
        return CUPTI_ERROR_INVALID_PARAMETER;
    stacks[kind].ids[stacks[kind].depth++] = id;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                             uint64_t *last) {
    uint64_t unwanted;
    if (kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE || !external_top(kind, last ?: &unwanted))
        return CUPTI_ERROR_QUEUE_EMPTY;
    stacks[kind].depth--;
    return CUPTI_SUCCESS;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

// These choose among records that are never made here.
SIM_EXPORT CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t enable) {
    return CUPTI_SUCCESS;
}
