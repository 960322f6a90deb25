#include "trace/export/render/screen.h"

#include "trace/export/render/sheet.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NOTES_SHOWN = 6, NOTE_BYTES = 400 };

size_t screen_columns(FILE *out) {
    struct winsize size;
    int fd = out == stdout ? STDOUT_FILENO : fileno(out); // progress.h may have replaced it
    return greater(SCREEN_COLUMNS, ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0);
}

static size_t line_length(const char *text, size_t width) {
    size_t length = text_cut(text, width);
    if (!text[length])
        return length;
    size_t at_space = length;
    while (at_space && text[at_space] != ' ')
        at_space--;
    return at_space ? at_space : length;
}

void screen_wrap(FILE *out, const char *label, size_t indent, const char *printable) {
    do {
        size_t length = line_length(printable, SCREEN_COLUMNS - indent);
        fprintf(out, "%-*s%.*s\n", (int)indent, label, (int)length, printable);
        printable += length + strspn(printable + length, " ");
        label = "";
    } while (*printable);
}

void screen_say(FILE *out, const char *label, const char *format, ...) {
    char sentence[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    char *printable = text_printable(text_of(sentence));
    screen_wrap(out, label, SCREEN_LABEL_COLUMNS, printable);
    free(printable);
}

char *screen_clip(struct text text, size_t width) {
    char *printable = text_printable(text);
    if (strlen(printable) > width)
        memcpy(printable + text_cut(printable, width - 3), "...", sizeof "...");
    return printable;
}

void screen_notes(FILE *out, const char *label, const struct notes *notes, size_t processes) {
    for (size_t i = 0; i < lesser(notes->list.count, NOTES_SHOWN); i++) {
        char *note = sheet_note(&notes->list.items[i], processes);
        char *clipped = screen_clip(text_of(note), NOTE_BYTES);
        screen_wrap(out, label, SCREEN_LABEL_COLUMNS, clipped);
        free(clipped);
        free(note);
    }
    if (notes->list.count > NOTES_SHOWN)
        screen_say(out, label, "%zu more; --json has them all.", notes->list.count - NOTES_SHOWN);
}
