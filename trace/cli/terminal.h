// Standard output as a screen that is drawn again and again. The terminal gets its settings back at
// a failure, at a signal that ends the command, and while that is suspended. Main thread.
#ifndef GPUSHIM_CLI_TERMINAL_H
#define GPUSHIM_CLI_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// False, having done nothing, unless it is a terminal that can move its cursor.
bool terminal_take(void);

// The last frame stays to be read.
void terminal_give_back(void);

// How many lines a frame may have.
size_t terminal_lines(void);
void terminal_draw(const char *frame);

enum terminal_event { TERMINAL_TIME, TERMINAL_REDRAW, TERMINAL_QUIT };

// It may return TERMINAL_REDRAW early, for no reason.
enum terminal_event terminal_wait(uint64_t time_ns);

#endif
