// A preload that changes what the machine says about itself. MACHINE_HOST is its name, and while
// the file MACHINE_STEP exists its wall clock is a day behind. Until the file MACHINE_LEAP
// exists its monotonic clock is a minute behind, so that a test can let a minute pass.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "tests/scenarios/jobs/check.h"

EXPORT int uname(struct utsname *names) {
    int result = (int)syscall(SYS_uname, names);
    const char *host = getenv("MACHINE_HOST");
    if (result == 0 && host)
        snprintf(names->nodename, sizeof names->nodename, "%s", host);
    return result;
}

EXPORT int gethostname(char *name, size_t size) {
    struct utsname names;
    if (uname(&names) != 0)
        return -1;
    snprintf(name, size, "%s", names.nodename);
    return 0;
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time), saved_errno = errno;
    const char *step = clock == CLOCK_REALTIME ? getenv("MACHINE_STEP") : NULL;
    if (result == 0 && step && access(step, F_OK) == 0)
        time->tv_sec -= 86400;
    const char *leap = clock == CLOCK_MONOTONIC ? getenv("MACHINE_LEAP") : NULL;
    if (result == 0 && leap && access(leap, F_OK) != 0)
        time->tv_sec -= 60;
    errno = saved_errno;
    return result;
}
