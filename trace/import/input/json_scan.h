// Reads JSON as a stream, without copying it. A number is given as its text, so that no digit is
// lost. It takes what profilers are known to write: bare words such as `nan`, missing values, spare
// commas, and strings with raw controls, backslashes or quotes. One thread a scan.
//
// After a problem or the end of the input, every call finds nothing.
#ifndef GPUSHIM_IMPORT_INPUT_JSON_SCAN_H
#define GPUSHIM_IMPORT_INPUT_JSON_SCAN_H

#include "trace/import/input/unicode.h"

enum { SCAN_DEPTH_LIMIT = 1000, SCAN_HELD_LIMIT_MIB = 64 };

enum scan_state { SCAN_GOOD, SCAN_ENDED, SCAN_MALFORMED, SCAN_TOO_DEEP, SCAN_TOO_LONG };

struct scan {
    char *at, *end, *buffer;
    enum scan_state state;
    const char *expected;  // if it is malformed
    uint64_t passed_bytes; // before the buffer
    uint64_t stop_offset;  // of the problem
    struct unicode text;

    // What is likely to close a string that has raw quotes in it, from its last quote on; or NULL.
    const char *after_name;
};

void scan_open(struct scan *scan, struct input *input);
void scan_close(struct scan *scan);

// Ends the life of every text so far. At most SCAN_HELD_LIMIT_MIB can be read between two calls.
void scan_release(struct scan *scan);

// The next character that is no white space, or 0.
char scan_peek(struct scan *scan);

// Takes that character if it is `bracket`.
bool scan_enter(struct scan *scan, char bracket);

// Whether the list or object has another value, which must then be taken; if not, it is left.
bool scan_item(struct scan *scan);
bool scan_member(struct scan *scan, struct text *key);

// A string's characters, a number's or a word's, or the JSON of a list or an object. `null` has no
// data.
struct text scan_value(struct scan *scan);

// Passes over a value of any size, and releases.
void scan_discard(struct scan *scan);

// Nothing more may follow.
void scan_finish(struct scan *scan);

// Reads a list or an object that scan_value gave, in memory that the caller keeps for that. It
// needs no closing, and must not be released.
typedef LIST(char) scan_copy;
struct scan scan_inside(struct text value, scan_copy *copy);

#endif
