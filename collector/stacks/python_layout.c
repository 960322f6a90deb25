#include "collector/stacks/python_layout.h"

#include <stdbool.h>
#include <stdlib.h>

// clang-format off
static const struct python_layout layouts[] = {
    //   thread          frame                code                               str      handle
    {10, 24, 48, 0,  8,  24, 32, 96,  0,  0,  176, 104, 112, 40, 120,   0,  0,  48, 72,  176},
    {11,  0, 56, 8, 16,  48, 32, 56, 69, 68,  184, 112, 120, 72, 136, 168,  0,  48, 72,  152},
    {12,  0, 56, 0,  8,   8,  0, 56, 70,  0,  192, 112, 120, 68, 136, 176, 92,  40, 56,  136},
    {13, 72,  0, 0,  0,   8,  0, 56, 70,  0,  200, 112, 120, 68, 136, 184, 92,  40, 56,  152},
    {14, 72,  0, 0,  0,   8,  0, 56, 74,  0,  208, 112, 120, 68, 136, 192, 92,  40, 56,  152},
};
// clang-format on

// From 3.13 the runtime starts with offsets for debuggers, which are listed in this order.
static bool agrees_with_published(const struct python_layout *layout, const char *runtime) {
    if (!runtime || memcmp(runtime, "xdebugpy", 8) != 0)
        return false;
    bool is_13 = layout->minor == 13;
    const char *frame = runtime + (is_13 ? 232 : 256), *code = runtime + (is_13 ? 280 : 320);
    return long_at(runtime, is_13 ? 184 : 208) == layout->thread_frame &&
           long_at(frame, 0) == layout->previous && long_at(frame, 8) == layout->code &&
           long_at(frame, 16) == layout->instruction && long_at(frame, 32) == layout->owner &&
           long_at(code, 0) == layout->file && long_at(code, 8) == layout->name &&
           long_at(code, 24) == layout->line_table && long_at(code, 32) == layout->first_line;
}

// Layouts still change in alphas and betas.
static unsigned released_minor(const char *version) {
    if (strncmp(version, "3.", 2) != 0)
        return 0;
    char *rest;
    unsigned minor = (unsigned)strtoul(version + 2, &rest, 10);
    rest += strspn(rest, ".0123456789");
    return *rest == 'a' || *rest == 'b' ? 0 : minor;
}

// Free-threaded builds, and those that trace references, have longer object headers. The size of a
// code object is then not where it is looked for.
const struct python_layout *python_layout_for(const char *version, const char *code_type,
                                              const char *runtime) {
    unsigned minor = released_minor(version);
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor == minor && long_at(code_type, TYPE_SIZE) == layouts[i].code_size &&
            (minor < 13 || agrees_with_published(&layouts[i], runtime)))
            return &layouts[i];
    return NULL;
}
