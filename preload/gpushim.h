/* Optional marks for a program that wants to say where its steps end, in C or C++. There is nothing
 * to link: without the shim these do nothing. Any thread. */
#ifndef GPUSHIM_H
#define GPUSHIM_H

#ifdef __cplusplus
extern "C" {
#endif

/* The shim's functions, through names that are null without it. */
static void gpushim_step_if_there(void) __attribute__((weakref("gpushim_step")));
static void gpushim_stage_if_there(const char *) __attribute__((weakref("gpushim_stage")));

#ifdef __cplusplus
}
#endif

/* Ends the current step. */
#define gpushim_step() (gpushim_step_if_there ? gpushim_step_if_there() : (void)0)

/* The current step and those after it are of this stage: "prefill" or "decode". */
#define gpushim_stage(name) (gpushim_stage_if_there ? gpushim_stage_if_there(name) : (void)0)

#endif
