// The libraries that improve stacks where they are installed. Neither is linked.
#ifndef GPUSHIM_COMMON_STACK_LIBRARIES_H
#define GPUSHIM_COMMON_STACK_LIBRARIES_H

#define LIBUNWIND_NAME "libunwind-x86_64.so.8"
#define LIBDW_NAME "libdw.so.1"

#endif
