#include "collector/cuda/driver.h"

#include "collector/base/loader.h"
#include "collector/log.h"

struct driver driver;

bool driver_find(void) {
#define ROW(name, version, suffix, optional) {#name suffix, &driver.name, optional},
    static const struct loader_function functions[] = {DRIVER_FUNCTIONS(ROW)};
    struct loaded_object object;
    void *handle = loader_find_name(DRIVER_LIBRARY, &object) ? loader_keep(&object) : NULL;
    if (!handle) {
        log_warn("CUDA has started, but %s is not loaded; recording nothing", DRIVER_LIBRARY);
        return false;
    }
    const char *absent = loader_fill(handle, functions, sizeof functions / sizeof *functions);
    if (absent) {
        log_warn("the driver %s lacks %s; recording nothing", object.path, absent);
        return false;
    }
    driver.cuDriverGetVersion(&driver.version);
    return true;
}

int driver_current_device(void) {
    CUdevice device;
    return driver.cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : -1;
}

bool driver_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    return driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}
