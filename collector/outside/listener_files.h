// The listener's files: whom it believes, and where it answers. Its thread only.
#ifndef GPUSHIM_COLLECTOR_OUTSIDE_LISTENER_FILES_H
#define GPUSHIM_COLLECTOR_OUTSIDE_LISTENER_FILES_H

#include <stdbool.h>

// The requests, to be freed; NULL if there are none, or with one warning if they cannot be trusted.
char *listener_read_requests(void);

// Replaces this process's reply. The first failure gives a warning.
bool listener_write_reply(const char *key, const char *text);

#endif
