/* Optional marks for a program that wants to say where its steps end, in C or C++. There is nothing
 * to link: without the shim these do nothing. Any thread. */
#ifndef GPUSHIM_H
#define GPUSHIM_H

/* The shim's function of that name, or null. A plain weak reference would be fixed at null when a
 * program is linked without -pie; an entry in its global offset table is left to the loader. */
#if defined(__x86_64__) && defined(__ELF__)
#define GPUSHIM_FIND(name, pointer) \
    __asm__(".weak " #name "\n\tmovq " #name "@GOTPCREL(%%rip), %0" : "=r"(pointer))
#else
#define GPUSHIM_FIND(name, pointer) ((pointer) = 0)
#endif

/* The labels keep these apart from the shim's own functions. */
static __inline__ void gpushim_step(void) __asm__("gpushim_step.caller");
static __inline__ void gpushim_stage(const char *name) __asm__("gpushim_stage.caller");

/* Ends the current step. */
static __inline__ void gpushim_step(void) {
    void (*in_shim)(void);
    GPUSHIM_FIND(gpushim_step, in_shim);
    if (in_shim)
        in_shim();
}

/* The current step and those after it are of this stage: "prefill" or "decode". */
static __inline__ void gpushim_stage(const char *name) {
    void (*in_shim)(const char *);
    GPUSHIM_FIND(gpushim_stage, in_shim);
    if (in_shim)
        in_shim(name);
}

#endif
