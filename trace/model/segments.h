// Finds the files of our own format, and groups them into the traces of processes. Main thread.
#ifndef GPUSHIM_MODEL_SEGMENTS_H
#define GPUSHIM_MODEL_SEGMENTS_H

#include "trace/format/reader.h"
#include "trace/model/text.h"

struct segment {
    char *path;
    char *stem; // the file's name without its number and suffix
    struct segment_header header;
    uint64_t size_bytes, modified_ns;
};

typedef LIST(struct segment) segment_list;

// Each leaves a process's segments together, in order. The first warns of files that it can't
// read, and returns their count; the second fails.
size_t segments_of_folder(const char *folder, segment_list *segments);
void segments_of_file(const char *path, segment_list *segments);

// What its folder holds now, under any name, of the process of a segment that has gone.
void segments_of_same_process(const struct segment *of, segment_list *segments);

// Whether it is a pipe, or a file that holds something else than a segment, or nothing and is not
// named like one.
bool segments_file_is_foreign(const char *path);

// How many segments from `first` on belong to one process.
size_t segments_of_process(const segment_list *segments, size_t first);
void segments_free(segment_list *segments);

// What the file's name says, for a trace that was cut before it could say so itself.
struct maybe segment_named_rank(const struct segment *segment);
struct text segment_named_run(const struct segment *segment);

#endif
