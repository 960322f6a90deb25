// Bounds the JSON that a command writes, as it passes into a page. What comes out can stand in a
// <script>. One thread a stream.
#ifndef GPUSHIM_EXPORT_PAGE_TRIM_H
#define GPUSHIM_EXPORT_PAGE_TRIM_H

#include <stdio.h>

// A longer text is cut, and ends in an ellipsis.
enum { PAGE_TEXT_BYTES = 2000 };

// A list that has taken its bytes takes no more items, and is followed by "KEY_left_out": COUNT.
struct trim {
    size_t list_bytes, inner_list_bytes; // for the outermost object's lists, and the others; or 0
    const char *unwanted;                // keys to drop at any depth, as "a" "b"; or NULL
};

// Closing it leaves `out` open.
FILE *trim_open(FILE *out, struct trim trim);

#endif
