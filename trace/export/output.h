// A file that gets its name only once it is whole. One is open at a time, on the main thread.
#ifndef GPUSHIM_EXPORT_OUTPUT_H
#define GPUSHIM_EXPORT_OUTPUT_H

#include <stdio.h>

// Gzipped if the path ends in .gz; "-" is standard output. It refuses to replace a trace of ours.
// A failed write ends the command, and that or a signal leaves nothing behind.
// A link is followed only if it is the user's own or root's.
FILE *output_open(const char *path);

// The same for a name that the user did not give: a link, pipe or device there is replaced.
FILE *output_open_anew(const char *path);
void output_finish(FILE *out);

// Prints that the file was written, unless it is a pipe, a device or standard output.
void output_announce(const char *path);

// Makes a folder and those above it.
void output_make_folder(const char *path);

// The same for a path that starts with `root`. Below that, a link ends the command.
void output_make_folder_in(const char *root, const char *path);

// Ends the command if the path is another user's link, or leads to one.
void output_check_link(const char *path);

#endif
