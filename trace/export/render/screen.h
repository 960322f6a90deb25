// Text for an 80-column terminal, without colour. Widths are counted in bytes, which no character
// exceeds in columns. Any thread.
#ifndef GPUSHIM_EXPORT_RENDER_SCREEN_H
#define GPUSHIM_EXPORT_RENDER_SCREEN_H

#include "trace/analysis/notes.h"

#include <stdio.h>

enum { SCREEN_COLUMNS = 80, SCREEN_LABEL_COLUMNS = 9 };

// The terminal's width if that is greater, for tables whose last column can use it.
size_t screen_columns(FILE *out);

// Printable text, wrapped at spaces, beside a label that is `indent` wide.
void screen_wrap(FILE *out, const char *label, size_t indent, const char *printable);

// The same beside the usual label. Arguments may be users' text.
PRINTF_LIKE(3) void screen_say(FILE *out, const char *label, const char *format, ...);

// A new printable string of at most `width` bytes, with "..." for what it leaves out at the end.
char *screen_clip(struct text text, size_t width);

// The first few, each cut to a few lines.
void screen_notes(FILE *out, const char *label, const struct notes *notes, size_t processes);

#endif
