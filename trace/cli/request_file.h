// A run's file of requests, which holds one line for each command that is waiting for answers.
// Each change replaces the file whole. Main thread.
#ifndef GPUSHIM_CLI_REQUEST_FILE_H
#define GPUSHIM_CLI_REQUEST_FILE_H

#include <sys/types.h>

struct request_file {
    const char *folder, *run;
    uid_t owner; // the job's user
};

// Adds the line, which ends with a newline, unless it is there. Commands on one host take turns,
// but one on another host may write over it: so call this again until the line is answered.
void request_file_post(const struct request_file *file, const char *line);

// Takes it out, and removes the file if it was the last.
void request_file_withdraw(const struct request_file *file, const char *line);

#endif
