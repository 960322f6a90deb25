/* Optional marks for a program in C or C++. There is nothing to link: without the shim these do
 * nothing. They may be called from any thread, and before CUDA starts. */
#ifndef GPUSHIM_H
#define GPUSHIM_H

/* Calls the shim's function of that name, if there is one. A plain weak reference would be fixed at
 * null when a program is linked without -pie; an entry in its global offset table is left to the
 * loader. The labels below keep these functions apart from the shim's own. */
#if defined(__x86_64__) && defined(__ELF__)
#define GPUSHIM_FIND(name, pointer)                                   \
    __asm__(".weak " #name "\n\t{movq " #name "@GOTPCREL(%%rip), %0|" \
            "mov %0, QWORD PTR [rip + " #name "@GOTPCREL]}"           \
            : "=r"(pointer))
#else
#define GPUSHIM_FIND(name, pointer) ((pointer) = 0)
#endif
#define GPUSHIM_DEFINE(name, parameters, arguments)                  \
    static __inline__ void name parameters __asm__(#name ".caller"); \
    static __inline__ __attribute__((unused)) void name parameters { \
        void(*in_shim) parameters;                                   \
        GPUSHIM_FIND(name, in_shim);                                 \
        if (in_shim)                                                 \
            in_shim arguments;                                       \
    }

/* Ends the current step. */
GPUSHIM_DEFINE(gpushim_step, (void), ())

/* The current step and those after it are of this stage: "prefill" or "decode". */
GPUSHIM_DEFINE(gpushim_stage, (const char *name), (name))

/* Open and close a scope on the calling thread. Scopes nest, and the name is copied. */
GPUSHIM_DEFINE(gpushim_push, (const char *name), (name))
GPUSHIM_DEFINE(gpushim_pop, (void), ())

/* Trace from the one to the other, as with cudaProfilerStart and cudaProfilerStop. */
GPUSHIM_DEFINE(gpushim_start, (void), ())
GPUSHIM_DEFINE(gpushim_stop, (void), ())

/* Returns when all that was recorded so far is in the file. It waits up to 10 s for traced GPU work
 * to end, and 3 s for the disk. */
GPUSHIM_DEFINE(gpushim_flush, (void), ())

#undef GPUSHIM_DEFINE
#undef GPUSHIM_FIND

#endif
