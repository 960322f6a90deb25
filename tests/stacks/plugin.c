// Built twice: the same code at the same addresses, under another NAME and with another FRAME.
#include <stddef.h>

#ifndef NAME
#define NAME in_first
#define FRAME 256
#endif

__attribute__((noinline)) static void NAME(void (*probe)(size_t), size_t number) {
    volatile char room[FRAME];
    room[0] = 0;
    probe(number);
    (void)room[0];
}

__attribute__((visibility("default"))) void enter(void (*probe)(size_t), size_t number);

void enter(void (*probe)(size_t), size_t number) {
    NAME(probe, number);
    __asm__ volatile("");
}
