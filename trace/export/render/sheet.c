#include "trace/export/render/sheet.h"

#include "trace/export/render/screen.h"

#include <inttypes.h>
#include <string.h>

// A spreadsheet spills what is over 32,767 characters into new cells, where it could be a formula.
enum { CELL_LIMIT_BYTES = 32000, NOTES_SHOWN = 8 };

struct sheet sheet_on(FILE *out, enum sheet_format format) {
    return (struct sheet){.format = format, .out = out, .json = {.out = out}};
}

static size_t group_length(const char *key) {
    const char *dot = strchr(key, '.');
    return dot ? (size_t)(dot - key) + 1 : 0;
}

static bool same_group(const struct field *a, const struct field *b) {
    size_t length = group_length(a->key);
    return length == group_length(b->key) && strncmp(a->key, b->key, length) == 0;
}

void sheet_json_fields(struct json *json, const struct field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct field *field = &fields[i];
        size_t group = group_length(field->key);
        if (group && (i == 0 || !same_group(field, field - 1))) {
            json_key(json, (struct text){field->key, (uint32_t)group - 1});
            json_object(json, NULL);
        }
        if (field->type == FIELD_IS_TEXT)
            json_text(json, field->key + group, field->text);
        else if (field->type == FIELD_IS_FLAG)
            json_flag(json, field->key + group, field->number.value);
        else if (field->type == FIELD_IS_THOUSANDTHS && field->number.known)
            json_signed_thousandths(json, field->key + group, field->negative, field->number.value);
        else if (field->number.known)
            json_signed(json, field->key + group, field->negative, field->number.value);
        else
            json_maybe(json, field->key + group, field->number);
        if (group && (i + 1 == count || !same_group(field, field + 1)))
            json_end_object(json);
    }
}

// A spreadsheet would make 1.1 of the module "1.10", and a date of "1/2". Texts other than names,
// such as a run's id, stay as scripts expect them.
static bool is_name_like_value(const char *key, const char *text) {
    static const char *const keys[] = {"name", "mangled", "path", "label", "module", "operator"};
    bool is_name = false;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        is_name |= strcmp(key, keys[i]) == 0;
    bool is_number = strpbrk(text, "0123456789") && !text[strspn(text, "0123456789 .,:/%$()eE+-")];
    return is_name && (is_number || !strcasecmp(text, "true") || !strcasecmp(text, "false"));
}

static void csv_text(FILE *out, const char *key, struct text text) {
    char *printable = text_printable(text);
    size_t length = text_cut(printable, CELL_LIMIT_BYTES);
    char first = printable[strspn(printable, " ")];
    bool is_formula = first && strchr("=+-@", first);
    fputs(is_formula || is_name_like_value(key, printable) ? "\"'" : "\"", out);
    for (size_t i = 0; i < length; i++) {
        if (printable[i] == '"')
            putc('"', out);
        putc(printable[i], out);
    }
    fputs(printable[length] ? "...\"" : "\"", out);
    free(printable);
}

static void csv_header(FILE *out, const struct field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (const char *at = fields[i].key; *at; at++)
            putc(*at == '.' ? '_' : *at, out);
        putc(i + 1 < count ? ',' : '\n', out);
    }
}

static void csv_row(FILE *out, const struct field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct field *field = &fields[i];
        if (field->negative && field->number.known)
            putc('-', out);
        if (field->type == FIELD_IS_FLAG)
            fputs(field->number.value ? "true" : "false", out);
        else if (field->text.data)
            csv_text(out, field->key, field->text);
        else if (field->type == FIELD_IS_THOUSANDTHS && field->number.known)
            fprintf(out, "%" PRIu64 ".%03" PRIu64, field->number.value / 1000,
                    field->number.value % 1000);
        else if (field->number.known)
            fprintf(out, "%" PRIu64, field->number.value);
        putc(i + 1 < count ? ',' : '\n', out);
    }
}

void sheet_row(struct sheet *sheet, const struct field *fields, size_t count) {
    if (sheet->format == SHEET_JSON) {
        json_row(&sheet->json);
        sheet_json_fields(&sheet->json, fields, count);
        return;
    }
    if (!sheet->headed)
        csv_header(sheet->out, fields, count);
    if (!sheet->skip_row)
        csv_row(sheet->out, fields, count);
    sheet->headed = true;
    sheet->skip_row = false;
}

void sheet_end_row(struct sheet *sheet) {
    if (sheet->format == SHEET_JSON)
        json_end_object(&sheet->json);
}

void sheet_whole_row(struct sheet *sheet, const struct field *fields, size_t count) {
    sheet_row(sheet, fields, count);
    sheet_end_row(sheet);
}

// A figure that several processes gave alike must not pass for their total.
char *sheet_note(const struct note *note, size_t processes) {
    char *text = note_sentence(note), *result;
    bool each = note->processes > 1 && !note->noun && strpbrk(text, "0123456789");
    bool named = note->processes < processes && note->rank.known;
    if (!named && !each)
        return text;
    if (!named)
        result = heap_printf("Each of %" PRIu64 " processes: %s", note->processes, text);
    else if (note->processes == 1)
        result = heap_printf("Rank %" PRIu64 ": %s", note->rank.value, text);
    else
        result = heap_printf("Rank %" PRIu64 " and %" PRIu64 " more%s: %s", note->rank.value,
                             note->processes - 1, each ? ", each" : "", text);
    free(text);
    return result;
}

void sheet_warn(const struct notes *notes, size_t processes) {
    for (size_t i = 0; i < lesser(notes->list.count, NOTES_SHOWN); i++) {
        char *note = sheet_note(&notes->list.items[i], processes);
        warning("%s", note);
        free(note);
    }
    if (notes->list.count > NOTES_SHOWN)
        warning("%zu more notes are in `gpushim report --json`", notes->list.count - NOTES_SHOWN);
}

void sheet_json_notes(struct json *json, const struct notes *notes) {
    json_list(json, "notes");
    for (size_t i = 0; i < notes->list.count; i++) {
        const struct note *note = &notes->list.items[i];
        char *counted = note->noun ? note_sentence(note) : NULL;
        json_text(json, NULL, counted ? text_of(counted) : note->text);
        free(counted);
    }
    json_end_list(json);
}

void sheet_begin(struct sheet *sheet, const struct run *run, const char *key) {
    if (sheet->format != SHEET_JSON)
        return;
    json_object(&sheet->json, NULL);
    json_text(&sheet->json, "run", run->id);
    json_list(&sheet->json, key);
}

static void end_json(struct json *json, const struct notes *notes, size_t processes) {
    json_end_list(json);
    json_list(json, "notes");
    for (size_t i = 0; i < notes->list.count; i++) {
        char *note = sheet_note(&notes->list.items[i], processes);
        json_string(json, NULL, note);
        free(note);
    }
    json_end_list(json);
    json_end_object(json);
}

void sheet_end(struct sheet *sheet, const struct run *run, const struct notes *notes) {
    if (sheet->format == SHEET_JSON)
        end_json(&sheet->json, notes, run->processes.count);
    else if (sheet->format == SHEET_CSV)
        sheet_warn(notes, run->processes.count);
    else
        screen_notes(sheet->out, "Note", notes, run->processes.count);
}
