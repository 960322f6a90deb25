#include "collector/cuda/marks.h"

#include "collector/base/clock.h"
#include "collector/calls/gate.h"
#include "collector/cuda/driver.h"

void marks_prepare_thread(void) {
    if (driver.cuThreadExchangeStreamCaptureMode)
        driver.cuThreadExchangeStreamCaptureMode(
            &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
}

// The event went with its context if that has been destroyed.
static bool exists(const struct marks *marks, int slot) {
    uint32_t life;
    return marks->of[slot].event && contexts_at(slot, &life) && life == marks->of[slot].life;
}

void marks_clear(struct marks *marks) {
    for (int i = 0; i < CONTEXTS_LIMIT; i++) {
        if (exists(marks, i))
            driver.cuEventDestroy(marks->of[i].event);
        marks->of[i].event = NULL;
    }
    marks->set_ns = 0;
}

// The driver may have held us for so long that the job went through the gate, and recording now
// would spoil a capture that it has begun.
static CUresult mark_context(CUcontext context, struct mark *mark) {
    CUresult result =
        driver.cuCtxRecordEvent ? driver.cuCtxSetCurrent(context) : CUDA_ERROR_NOT_SUPPORTED;
    if (result != CUDA_SUCCESS)
        return result;
    result = driver.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = gate_holds_structure() && !contexts_capturing()
                     ? driver.cuCtxRecordEvent(context, mark->event)
                     : CUDA_ERROR_NOT_PERMITTED;
    driver.cuCtxSetCurrent(NULL);
    return result;
}

CUresult marks_set(struct marks *marks) {
    marks_clear(marks);
    marks->set_ns = clock_now_ns();
    for (int i = 0; i < CONTEXTS_LIMIT; i++) {
        CUcontext context = contexts_at(i, &marks->of[i].life);
        CUresult result = context ? mark_context(context, &marks->of[i]) : CUDA_SUCCESS;
        if (result != CUDA_SUCCESS)
            return result;
    }
    return contexts_all_known() ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

CUresult marks_check(const struct marks *marks) {
    for (int i = 0; i < CONTEXTS_LIMIT; i++) {
        CUresult result = exists(marks, i) ? driver.cuEventQuery(marks->of[i].event) : CUDA_SUCCESS;
        if (result != CUDA_SUCCESS)
            return result;
    }
    return CUDA_SUCCESS;
}
