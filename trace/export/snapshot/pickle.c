#include "trace/export/snapshot/pickle.h"

#include <string.h>

enum { PROTO = 0x80, BININT1 = 'K', BININT = 'J', LONG1 = 0x8a, BINUNICODE = 'X' };
enum { BINGET = 'h', LONG_BINGET = 'j', LONG_BINPUT = 'r' };

static void put(struct pickle *pickle, int opcode, uint64_t value, size_t size_bytes) {
    putc_unlocked(opcode, pickle->out);
    for (; size_bytes--; value >>= 8)
        putc_unlocked((int)(value & 0xff), pickle->out);
}

void pickle_start(struct pickle *pickle) {
    put(pickle, PROTO, 2, 1);
}

void pickle_do(struct pickle *pickle, enum pickle_opcode opcode) {
    put(pickle, opcode, 0, 0);
}

void pickle_number(struct pickle *pickle, struct maybe number) {
    static const char nan[] = "G\x7f\xf8\0\0\0\0\0\0";
    if (!number.known) {
        fwrite(nan, 1, sizeof nan - 1, pickle->out);
    } else if (number.value <= UINT8_MAX) {
        put(pickle, BININT1, number.value, 1);
    } else if (number.value <= INT32_MAX) {
        put(pickle, BININT, number.value, 4);
    } else {
        size_t size_bytes = (size_t)(64 - __builtin_clzll(number.value)) / 8 + 1; // with a sign bit
        put(pickle, LONG1, 0, 0);
        put(pickle, (int)size_bytes, number.value, size_bytes);
    }
}

uint32_t pickle_remember(struct pickle *pickle) {
    put(pickle, LONG_BINPUT, pickle->memos, 4);
    return ++pickle->memos;
}

void pickle_recall(struct pickle *pickle, uint32_t memo) {
    bool near = memo - 1 <= UINT8_MAX;
    put(pickle, near ? BINGET : LONG_BINGET, memo - 1, near ? 1 : 4);
}

void pickle_text(struct pickle *pickle, struct text text) {
    text = text.data ? text : text_of("");
    size_t index = dictionary_add(&pickle->texts, text);
    if (index < pickle->text_memos.count) {
        pickle_recall(pickle, pickle->text_memos.items[index]);
        return;
    }
    char *printable = text_printable(text);
    put(pickle, BINUNICODE, strlen(printable), 4);
    fputs(printable, pickle->out);
    free(printable);
    *LIST_ADD(pickle->text_memos) = pickle_remember(pickle);
}

void pickle_finish(struct pickle *pickle) {
    pickle_do(pickle, PICKLE_STOP);
    dictionary_free(&pickle->texts);
    free(pickle->text_memos.items);
}
