// Where a command's answer goes. A row is described once, as fields, and comes out as a JSON object
// or as a line of CSV. One thread a sheet.
#ifndef GPUSHIM_EXPORT_RENDER_SHEET_H
#define GPUSHIM_EXPORT_RENDER_SHEET_H

#include "trace/analysis/notes.h"
#include "trace/export/json.h"

enum sheet_format { SHEET_TEXT, SHEET_JSON, SHEET_CSV };

// The key "a.b" is member b of object a in JSON, and the column a_b in CSV.
struct field {
    const char *key;
    enum { FIELD_IS_NUMBER, FIELD_IS_FLAG, FIELD_IS_TEXT, FIELD_IS_THOUSANDTHS } type;
    struct maybe number;
    struct text text;
    bool negative; // `number` is its size, and not 0
};

#define MAYBE_FIELD(name, maybe) \
    { .key = (name), .type = FIELD_IS_NUMBER, .number = (maybe) }
#define NUMBER_FIELD(name, value) MAYBE_FIELD(name, known(value))
#define THOUSANDTHS_FIELD(name, maybe) \
    { .key = (name), .type = FIELD_IS_THOUSANDTHS, .number = (maybe) }
#define FLAG_FIELD(name, value) \
    { .key = (name), .type = FIELD_IS_FLAG, .number = known(value) }
#define TEXT_FIELD(name, value) \
    { .key = (name), .type = FIELD_IS_TEXT, .text = (value) }

struct sheet {
    enum sheet_format format;
    FILE *out;
    struct json json;
    bool headed;   // CSV: the header is written
    bool skip_row; // CSV: the next row only gives the header its keys
};

struct sheet sheet_on(FILE *out, enum sheet_format format);

// In JSON these put the rows in {"run": ID, KEY: [...], "notes": [...]}; in text the notes follow
// the answer; in CSV they go to standard error.
void sheet_begin(struct sheet *sheet, const struct run *run, const char *key);
void sheet_end(struct sheet *sheet, const struct run *run, const struct notes *notes);

// In JSON the object stays open for more members, until sheet_end_row.
void sheet_row(struct sheet *sheet, const struct field *fields, size_t count);
void sheet_end_row(struct sheet *sheet);
void sheet_whole_row(struct sheet *sheet, const struct field *fields, size_t count);

void sheet_json_fields(struct json *json, const struct field *fields, size_t count);
void sheet_json_notes(struct json *json, const struct notes *notes);

// A new string: the note, after the ranks that it is about, unless it is about all `processes`.
char *sheet_note(const struct note *note, size_t processes);
void sheet_warn(const struct notes *notes, size_t processes);

#endif
