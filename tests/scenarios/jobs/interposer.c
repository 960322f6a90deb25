// Someone else's preload, which counts launches and finds the next function with RTLD_NEXT.
// With WRAP_DLSYM it also hands out its hook to those who look the driver's function up, and
// with BY_VERSION it takes what dlvsym gives for the next dlsym.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#define LAUNCH_PARAMETERS                                                                  \
    (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
     unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra)
#define LAUNCH_ARGUMENTS (function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra)

static unsigned launches;

__attribute__((destructor)) static void say_count(void) {
    printf("interposer saw %u launches\n", launches);
}

EXPORT CUresult cuLaunchKernel LAUNCH_PARAMETERS {
    __typeof__(cuLaunchKernel) *next = dlsym(RTLD_NEXT, "cuLaunchKernel");
    EXPECT(next && ++launches < 1000);
    return next LAUNCH_ARGUMENTS;
}

// If RTLD_NEXT lost track of its caller, this would find itself.
EXPORT pid_t getppid(void) {
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "getppid");
    EXPECT(next && next != getppid);
    return next();
}

#ifdef WRAP_DLSYM

static __typeof__(cuLaunchKernel) *looked_up;

static CUresult count_looked_up LAUNCH_PARAMETERS {
    EXPECT(++launches < 1000);
    return looked_up LAUNCH_ARGUMENTS;
}

static __typeof__(dlsym) *find_next_dlsym(void) {
    __typeof__(dlsym) *libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    if (!libc)
        libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    EXPECT(libc);
#ifdef BY_VERSION
    return libc;
#endif
    __typeof__(dlsym) *next = libc(RTLD_NEXT, "dlsym");
    EXPECT(next);
    return next;
}

// The first return must become a jump, which keeps the caller: this file is always optimised.
EXPORT void *dlsym(void *handle, const char *name) {
    static __typeof__(dlsym) *next;
    if (!next)
        next = find_next_dlsym();
    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || strcmp(name, "cuLaunchKernel") != 0)
        return next(handle, name);
    looked_up = next(handle, name);
    return looked_up ? count_looked_up : NULL;
}

#endif
