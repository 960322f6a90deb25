// The bytes of a file or a pipe, unpacked as they are read if they are gzip or zstd. One thread an
// input.
#ifndef GPUSHIM_IMPORT_INPUT_INPUT_H
#define GPUSHIM_IMPORT_INPUT_INPUT_H

#include "trace/model/text.h"

enum { INPUT_HEAD_BYTES = 1 << 16 };

struct input;

// NULL with errno set.
struct input *input_open(const char *path);
void input_close(struct input *input);

// The first INPUT_HEAD_BYTES, or all if there are fewer. Only before the first read.
struct text input_head(const struct input *input);

// Fills the buffer, unless the input ends first or has a problem.
size_t input_read(struct input *input, char *buffer, size_t size_bytes);

// In place of reading: a descriptor of a plain file with all the bytes, which lasts until the input
// is closed. It may have no name.
int input_whole(struct input *input);

// Once the end is reached: whether the compressed stream stopped early, and what else went wrong,
// or NULL.
bool input_is_cut(const struct input *input);
const char *input_problem(const struct input *input);

#endif
