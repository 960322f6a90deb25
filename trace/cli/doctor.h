// The checks of `doctor`, each printed as it is made. Main thread.
#ifndef GPUSHIM_CLI_DOCTOR_H
#define GPUSHIM_CLI_DOCTOR_H

#include "trace/export/render/render.h"

struct doctor {
    struct sheet sheet;
    struct settings settings;
    size_t problems;
};

PRINTF_LIKE(5)
void doctor_says(struct doctor *doctor, const char *subject, enum check_state state,
                 const char *advice, const char *format, ...);

// The driver, the GPUs, CUPTI and NVML, by dlopen and with no context.
void doctor_check_cuda(struct doctor *doctor);

#endif
