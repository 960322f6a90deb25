// Reads the environment against the table, and words the complaints.
#include "trace/common/settings.h"

#include "trace/common/scan.h"
#include "trace/common/secrets.h"
#include "trace/common/stages.h"

#include <string.h>

#define PREFIX "GPUSHIM_"

enum { PREFIX_BYTES = sizeof PREFIX - 1, QUOTE_BYTES = 64, MESSAGE_BYTES = 512 };

// Not a setting: it is for handing a trace's path to other programs.
static const char file_variable[] = "GPUSHIM_FILE";

struct message {
    size_t length;
    char text[MESSAGE_BYTES];
};

static void say(struct message *message, const char *words) {
    while (*words && message->length < MESSAGE_BYTES - 1)
        message->text[message->length++] = *words++;
    message->text[message->length] = '\0';
}

// A user's bytes: shortened, and with all but printable ASCII as \xNN.
static void quote(struct message *message, const char *text, size_t length) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < length && i < QUOTE_BYTES; i++) {
        unsigned char byte = (unsigned char)text[i];
        const char plain[] = {text[i], '\0'};
        const char escaped[] = {'\\', 'x', digits[byte >> 4], digits[byte & 15], '\0'};
        say(message, byte >= ' ' && byte <= '~' ? plain : escaped);
    }
    say(message, length > QUOTE_BYTES ? "..." : "");
}

static const char *value_of(const char *entry, const char *name) {
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *settings_lookup(char *const *environment, const char *name) {
    for (; environment && *environment; environment++) {
        const char *value = value_of(*environment, name);
        if (value)
            return scan_at_end(value) ? NULL : value;
    }
    return NULL;
}

static size_t least_of(size_t a, size_t b) {
    return a < b ? a : b;
}

// The edits between two names, case aside. Extra letters in the typed one cost least, so that
// OUTPUT_DIR is nearest to DIR.
static size_t distance(const char *typed, size_t length, const char *known) {
    enum { EXTRA = 1, MISSING = 3, WRONG = 4 };
    size_t row[QUOTE_BYTES + 1];
    length = least_of(length, QUOTE_BYTES);
    for (size_t i = 0; i <= length; i++)
        row[i] = i * EXTRA;
    for (; *known; known++) {
        size_t diagonal = row[0];
        row[0] += MISSING;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced =
                diagonal + (scan_lower(typed[i - 1]) == scan_lower(*known) ? 0 : WRONG);
            diagonal = row[i];
            row[i] = least_of(replaced, least_of(row[i] + MISSING, row[i - 1] + EXTRA));
        }
    }
    return row[length];
}

struct nearest {
    const char *name;
    size_t distance;
};

static struct nearest nearest_name(const char *typed, size_t length) {
    struct nearest best = {"", SIZE_MAX};
    size_t count;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; i < count; i++) {
        struct nearest each = {table[i].variable, distance(typed, length, table[i].variable)};
        if (each.distance < best.distance)
            best = each;
    }
    return best;
}

// False if there is nothing to say about this entry of the environment.
static bool describe_name(const char *entry, struct message *message) {
    const char *rest = entry, *equals = strchr(entry, '=');
    if (!scan_word(&rest, "gpushim_") || !equals || scan_at_end(equals + 1) ||
        value_of(entry, file_variable))
        return false;
    size_t length = (size_t)(equals - entry);
    struct nearest nearest = nearest_name(entry, length);
    bool exact = value_of(entry, nearest.name) != NULL;
    bool is_ours = strncmp(entry, PREFIX, PREFIX_BYTES) == 0 || nearest.distance == 0;
    if (!is_ours || exact)
        return false;
    quote(message, entry, length);
    say(message, " is not a setting; did you mean ");
    say(message, nearest.name);
    say(message, "?");
    return true;
}

static void describe_value(const struct setting *setting, const char *value, const char *problem,
                           struct message *message) {
    say(message, setting->variable);
    say(message, "=");
    char masked[2 * QUOTE_BYTES];
    quote(message, masked, secrets_mask(value, strlen(value), masked, sizeof masked));
    say(message, ": ");
    say(message, problem);
    say(message, "; expected ");
    say(message, setting->form);
}

static bool load_one(const struct setting *setting, struct settings *settings,
                     char *const *environment, settings_complaint *complain, void *context) {
    if (*setting->fallback)
        setting->parse(setting->fallback, settings);
    const char *value = settings_lookup(environment, setting->variable);
    const char *problem = value ? setting->parse(value, settings) : NULL;
    if (problem && complain) {
        struct message message = {0};
        describe_value(setting, value, problem, &message);
        complain(context, true, message.text);
    }
    return !problem;
}

static void complain_of_names(char *const *environment, settings_complaint *complain,
                              void *context) {
    for (; environment && *environment; environment++) {
        struct message message = {0};
        if (describe_name(*environment, &message))
            complain(context, false, message.text);
    }
}

void settings_only_watch(struct settings *settings) {
    if (settings->capture != CAPTURE_OFF)
        settings->capture = CAPTURE_WATCH;
    settings->capture_glob[0] = '\0';
    settings->steps.count = settings->time.count = 0;
    memset(settings->stages, 0, sizeof settings->stages);
    settings->slow_step_percent = 0;
}

bool settings_load(struct settings *settings, char *const *environment,
                   settings_complaint *complain, void *context) {
    memset(settings, 0, sizeof *settings);
    size_t count;
    const struct setting *table = settings_table(&count);
    bool good = true;
    for (size_t i = 0; i < count; i++)
        good &= load_one(&table[i], settings, environment, complain, context);
    if (complain)
        complain_of_names(environment, complain, context);
    bool has_windows =
        settings->steps.count || settings->time.count || stages_wanted(settings->stages);
    if (!good)
        settings_only_watch(settings);
    else if (has_windows && !settings_lookup(environment, "GPUSHIM_CAPTURE"))
        settings->capture = CAPTURE_WATCH;
    return good;
}
