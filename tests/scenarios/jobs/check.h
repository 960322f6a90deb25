// What every scenario job shares: exporting a function, stopping at the first failure, and the text
// of its kernels. Any thread.
#ifndef GPUSHIM_SCENARIOS_CHECK_H
#define GPUSHIM_SCENARIOS_CHECK_H

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { JOB_FAILED = 70, DRIVER_SHUTTING_DOWN = 4 };

// A real driver refuses the calls of other threads once one has begun to exit; they wait for the
// end.
__attribute__((noreturn)) static inline void check_failed(const char *file, int line,
                                                          const char *text, long result) {
    while (result == DRIVER_SHUTTING_DOWN && syscall(SYS_gettid) != getpid())
        pause();
    fprintf(stderr, "%s:%d: %s gave %ld\n", file, line, text, result);
    _exit(JOB_FAILED);
}

#define EXPECT_RESULT(expression, expected)                              \
    do {                                                                 \
        long check_result = (long)(expression);                          \
        if (check_result != (long)(expected))                            \
            check_failed(__FILE__, __LINE__, #expression, check_result); \
    } while (0)

// For functions that return 0 on success, as CUDA's and pthread's do.
#define CHECK(call) EXPECT_RESULT(call, 0)
#define EXPECT(condition) EXPECT_RESULT(!!(condition), 1)

#define PTX_HEADER ".version 7.0\n.target sm_70\n.address_size 64\n"
#define PTX_EMPTY(name) PTX_HEADER ".visible .entry " name "()\n{\nret;\n}\n"

// Runs for as many nanoseconds as its parameter says.
#define PTX_SPIN                                        \
    PTX_HEADER ".visible .entry spin(.param .u64 ns)\n" \
               "{\n"                                    \
               ".reg .u64 until, now;\n"                \
               ".reg .pred early;\n"                    \
               "ld.param.u64 until, [ns];\n"            \
               "mov.u64 now, %globaltimer;\n"           \
               "add.u64 until, until, now;\n"           \
               "again:\n"                               \
               "mov.u64 now, %globaltimer;\n"           \
               "setp.lt.u64 early, now, until;\n"       \
               "@early bra again;\n"                    \
               "ret;\n"                                 \
               "}\n"

#endif
