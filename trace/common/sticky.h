// CUDA's errors that spoil a context for good. The driver and the runtime number them alike. Any
// thread.
#ifndef GPUSHIM_COMMON_STICKY_H
#define GPUSHIM_COMMON_STICKY_H

// NULL for any other result.
const char *sticky_meaning(unsigned status);

#endif
