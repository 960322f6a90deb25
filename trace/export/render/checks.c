#include "trace/export/render/render.h"

#include "trace/analysis/words.h"
#include "trace/export/render/screen.h"

enum { CHECK_INDENT = 22 };

static const struct {
    const char *key, *label;
} states[] = {
    [CHECK_OK] = {"ok", "ok"},
    [CHECK_CAUTION] = {"caution", "caution"},
    [CHECK_PROBLEM] = {"problem", "PROBLEM"},
};

static void print_beside(FILE *out, const char *label, const char *text) {
    char *printable = text_printable(text_of(text));
    screen_wrap(out, label, CHECK_INDENT, printable);
    free(printable);
}

void render_checks_begin(struct sheet *sheet) {
    if (sheet->format != SHEET_JSON)
        return;
    json_object(&sheet->json, NULL);
    json_list(&sheet->json, "checks");
}

void render_check(struct sheet *sheet, struct check check) {
    if (sheet->format == SHEET_TEXT) {
        char label[CHECK_INDENT];
        snprintf(label, sizeof label, "%-8s %s", states[check.state].label, check.subject);
        print_beside(sheet->out, label, check.found);
        if (check.advice)
            print_beside(sheet->out, "         what to do", check.advice);
        fflush(sheet->out); // the next check may hang in a broken driver
        return;
    }
    const struct field fields[] = {
        TEXT_FIELD("subject", text_of(check.subject)),
        TEXT_FIELD("state", text_of(states[check.state].key)),
        TEXT_FIELD("found", text_of(check.found)),
        TEXT_FIELD("advice", text_of(check.advice)),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

void render_checks_end(struct sheet *sheet, size_t problems) {
    if (sheet->format == SHEET_JSON) {
        json_end_list(&sheet->json);
        json_flag(&sheet->json, "can_trace", !problems);
        json_end_object(&sheet->json);
    } else if (sheet->format == SHEET_TEXT && problems) {
        fprintf(sheet->out, "\n%s to mend before a job can be traced here.\n",
                words_counted(problems, "problem").text);
    } else if (sheet->format == SHEET_TEXT) {
        fputs("\nThis machine can trace: gpushim run -- CMD\n", sheet->out);
    }
}
