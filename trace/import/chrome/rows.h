// The pids and tids of a Chrome trace, which may be any numbers or texts, and what they stand for:
// a row is a tid of a pid, and a part is a process of the job, with its GPUs. Main thread.
#ifndef GPUSHIM_IMPORT_CHROME_ROWS_H
#define GPUSHIM_IMPORT_CHROME_ROWS_H

#include "trace/import/api_calls.h"
#include "trace/import/chrome/event.h"
#include "trace/import/import.h"
#include "trace/model/dictionary.h"

struct known_call {
    uint32_t api; // 0 until it is known
    struct api_call call;
};

struct part {
    struct sink *sink;
    struct idmap threads;
    uint32_t invented_threads, calling_pids;
    LIST(struct known_call) calls; // by name
    struct idmap groups;
    LIST(struct record_communicator) communicators;
    struct maybe rank; // as its label says
    bool own;          // gpushim exported it
};

struct pid {
    struct maybe number;
    struct text name;
    struct part *part;
    bool calls; // it has calls with correlation ids
};

struct row {
    uint32_t pid; // an index
    struct maybe number;
    struct text name;
    struct part *part;
    struct maybe thread;
    bool started; // its ranges need not nest
};

// Zeroed but for `import`, it is empty.
struct rows {
    struct import *import;
    struct dictionary texts, labels;
    struct idmap pid_keys, tid_keys, row_keys, part_keys;
    LIST(struct pid) pids;
    LIST(struct row) rows;
    LIST(struct part *) parts;
};

// Pointers to pids and rows last until the next call of these two.
struct pid *rows_pid(struct rows *rows, const struct chrome_event *event);
struct row *rows_find(struct rows *rows, const struct chrome_event *event);

// The part with the file's own number for it, made at first use.
struct part *rows_numbered_part(struct rows *rows, uint32_t number);

// The tid itself, unless that is no 32-bit number or another pid of the part has it.
uint32_t rows_thread(struct row *row);

// Tells the sinks the names of their threads.
void rows_finish(struct rows *rows);
void rows_free(struct rows *rows);

#endif
