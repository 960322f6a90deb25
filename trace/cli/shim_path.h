// Where the shim that belongs to this command is. Main thread.
#ifndef GPUSHIM_CLI_SHIM_PATH_H
#define GPUSHIM_CLI_SHIM_PATH_H

#define SHIM_NAME "libgpushim.so"

// A new absolute path: beside the command, or in ../lib. NULL if it is in neither.
char *shim_path(void);

#endif
