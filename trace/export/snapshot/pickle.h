// Python's pickle, protocol 2, written as it goes and with only the opcodes that PyTorch's memory
// viewer knows. None of them runs code. Set `out`, and zero the rest. One thread a pickle.
#ifndef GPUSHIM_EXPORT_SNAPSHOT_PICKLE_H
#define GPUSHIM_EXPORT_SNAPSHOT_PICKLE_H

#include "trace/model/dictionary.h"

#include <stdio.h>

enum pickle_opcode {
    PICKLE_MARK = '(',
    PICKLE_STOP = '.',
    PICKLE_LIST = ']', // an empty one
    PICKLE_APPEND = 'a',
    PICKLE_DICT = '}', // likewise
    PICKLE_SET_ITEM = 's',
    PICKLE_SET_ITEMS = 'u', // all since the mark
    PICKLE_PAIR = 0x86,
};

struct pickle {
    FILE *out;
    uint32_t memos;
    struct dictionary texts;
    LIST(uint32_t) text_memos;
};

void pickle_start(struct pickle *pickle);
void pickle_do(struct pickle *pickle, enum pickle_opcode opcode);

// What is unknown is NaN, on which a reader's arithmetic does not fail.
void pickle_number(struct pickle *pickle, struct maybe number);

// It is made printable, and stored only once.
void pickle_text(struct pickle *pickle, struct text text);

// The first returns a number above 0 by which the second gives the same object again.
uint32_t pickle_remember(struct pickle *pickle);
void pickle_recall(struct pickle *pickle, uint32_t memo);
void pickle_finish(struct pickle *pickle);

#endif
