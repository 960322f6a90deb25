#include "trace/analysis/sweep/grid.h"

#include "trace/common/secrets.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TP_MODE, TP_SIZE, TP_DEPTH, TP_BATCH_DIV, TP_HIDDEN_DIV, TP_VARIABLES };

static size_t name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

struct maybe grid_find(const struct grid *grid, struct text name) {
    for (size_t i = 0; i < grid->variables.count; i++)
        if (text_is(name, grid->variables.items[i].name))
            return known(i);
    return (struct maybe){0};
}

static struct grid_variable *add_variable(struct grid *grid, struct text name) {
    if (grid_find(grid, name).known)
        fail("%.*s is set twice; give it one --set, with commas between its values, or leave it to "
             "--tensor-parallel",
             (int)name.size, name.data);
    struct grid_variable *variable = LIST_ADD(grid->variables);
    variable->name = dictionary_keep(&grid->strings, name).data;
    variable->axis = grid->axes.count;
    return variable;
}

static void add_value(struct grid *grid, struct grid_variable *variable, const char *value) {
    *LIST_ADD(variable->values) =
        value ? dictionary_keep(&grid->strings, text_of(value)).data : NULL;
}

static void end_axis(struct grid *grid, size_t choices) {
    *LIST_ADD(grid->axes) = choices;
    if (grid_size(grid) > CONFIGS_LIMIT)
        fail("that makes over %d configurations; sweep fewer values at a time", CONFIGS_LIMIT);
}

// Returns where the next starts, or NULL after the last.
static const char *scan_value(const char *at, char *value) {
    for (; *at && *at != ','; at++) {
        at += at[0] == '\\' && at[1] == ',';
        *value++ = *at;
    }
    *value = '\0';
    return *at ? at + 1 : NULL;
}

void grid_add_set(struct grid *grid, const char *set) {
    size_t length = name_length(set);
    if (!length || isdigit((unsigned char)*set) || set[length] != '=' || !set[length + 1])
        fail("--set '%s': expected a variable's name and its values, such as BATCH=8,16,32", set);
    struct grid_variable *variable = add_variable(grid, (struct text){set, (uint32_t)length});
    char *value = heap_zeroed(strlen(set), 1);
    for (const char *at = set + length + 1; at;) {
        at = scan_value(at, value);
        for (size_t i = 0; i < variable->values.count; i++)
            if (strcmp(variable->values.items[i], value) == 0)
                fail("--set '%s' has '%s' twice", set, value);
        add_value(grid, variable, value);
    }
    free(value);
    end_axis(grid, variable->values.count);
}

// `numbers` are by variable, and 0 leaves one unset.
static void add_layout(struct grid *grid, const char *mode, const uint64_t numbers[TP_VARIABLES]) {
    struct grid_variable *variables = &grid->variables.items[grid->variables.count - TP_VARIABLES];
    add_value(grid, &variables[TP_MODE], mode);
    for (size_t i = TP_SIZE; i < TP_VARIABLES; i++) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" PRIu64, numbers[i]);
        add_value(grid, &variables[i], numbers[i] ? digits : NULL);
    }
}

void grid_add_layouts(struct grid *grid, uint64_t devices) {
    static const char *const names[TP_VARIABLES] = {"TP_MODE", "TP_SIZE", "TP_DEPTH",
                                                    "TP_BATCH_DIV", "TP_HIDDEN_DIV"};
    for (size_t i = 0; i < TP_VARIABLES; i++)
        add_variable(grid, text_of(names[i]))->implied = i != TP_MODE && i != TP_DEPTH;
    uint64_t root = 1;
    while ((root + 1) * (root + 1) <= devices)
        root++;
    add_layout(grid, "none", (uint64_t[]){0, devices, 0, 1, 1});
    add_layout(grid, "1d", (uint64_t[]){0, devices, 0, 1, 1});
    if (root * root == devices)
        add_layout(grid, "2d", (uint64_t[]){0, devices, 0, root, root});
    for (uint64_t q = root; q > 1; q--)
        if (devices % (q * q) == 0)
            add_layout(grid, "2.5d", (uint64_t[]){0, devices, devices / (q * q), devices / q, q});
    for (uint64_t q = 1; q <= root; q++)
        if (q * q * q == devices)
            add_layout(grid, "3d", (uint64_t[]){0, devices, 0, q * q, q});
    end_axis(grid, grid->variables.items[grid->variables.count - 1].values.count);
}

void grid_free(struct grid *grid) {
    for (size_t i = 0; i < grid->variables.count; i++)
        free((void *)grid->variables.items[i].values.items);
    free(grid->variables.items);
    free(grid->axes.items);
    dictionary_free(&grid->strings);
}

size_t grid_size(const struct grid *grid) {
    size_t size = 1;
    for (size_t i = 0; i < grid->axes.count; i++)
        size *= grid->axes.items[i];
    return size;
}

static size_t choice_of(const struct grid *grid, size_t config, const struct grid_variable *own) {
    for (size_t axis = own->axis + 1; axis < grid->axes.count; axis++)
        config /= grid->axes.items[axis];
    return config % own->values.count;
}

const char *grid_value(const struct grid *grid, size_t config, size_t variable) {
    const struct grid_variable *own = &grid->variables.items[variable];
    return own->values.items[choice_of(grid, config, own)];
}

// Values with a secret are numbered, so that they can still be told apart.
char *grid_shown(const struct grid *grid, size_t config, size_t variable) {
    const struct grid_variable *own = &grid->variables.items[variable];
    const char *value = grid_value(grid, config, variable);
    if (!value)
        return NULL;
    char *shown = *value && secrets_is_name(own->name, strlen(own->name))
                      ? heap_printf(SECRETS_MASK)
                      : (char *)text_masked(text_of(value)).data;
    if (own->values.count > 1 && strcmp(shown, value) != 0)
        heap_append(&shown, "#%zu", choice_of(grid, config, own) + 1);
    return shown;
}

char *grid_label(const struct grid *grid, size_t config) {
    char *label = heap_copy("", 0);
    for (size_t i = 0; i < grid->variables.count; i++) {
        char *value = grid_shown(grid, config, i);
        if (value && !grid->variables.items[i].implied)
            heap_append(&label, "%s%s=%s", *label ? " " : "", grid->variables.items[i].name, value);
        free(value);
    }
    return label;
}

// Other braces may be JSON's or a program's, and ${NAME} is a shell's, which has the variable.
char *grid_fill(const struct grid *grid, size_t config, const char *argument) {
    char *filled = heap_copy("", 0);
    const char *copied = argument;
    for (const char *brace = argument; (brace = strchr(brace, '{')); brace++) {
        struct text name = {brace + 1, (uint32_t)name_length(brace + 1)};
        struct maybe variable = grid_find(grid, name);
        if (!variable.known || name.data[name.size] != '}' ||
            (brace > argument && brace[-1] == '$'))
            continue;
        const char *value = grid_value(grid, config, variable.value);
        heap_append(&filled, "%.*s%s", (int)(brace - copied), copied, value ? value : "");
        copied = name.data + name.size + 1;
    }
    heap_append(&filled, "%s", copied);
    return filled;
}
