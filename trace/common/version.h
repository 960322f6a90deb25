// The release that the shim and the command belong to. Any thread.
#ifndef GPUSHIM_COMMON_VERSION_H
#define GPUSHIM_COMMON_VERSION_H

#define GPUSHIM_VERSION "0.1.0"

#endif
