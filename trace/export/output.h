// A file that gets its name only once it is whole. One is open at a time, on the main thread.
#ifndef GPUSHIM_EXPORT_OUTPUT_H
#define GPUSHIM_EXPORT_OUTPUT_H

#include <stdio.h>

// Gzipped if the path ends in .gz; "-" is standard output. It refuses to replace a trace of ours.
// A failed write ends the command, and that or a signal leaves nothing behind.
FILE *output_open(const char *path);
void output_finish(FILE *out);

// Prints that the file was written, unless it is a pipe, a device or standard output.
void output_announce(const char *path);

// Makes a folder and those above it.
void output_make_folder(const char *path);

#endif
