#include "trace/import/api_calls.h"

#include "trace/common/glob.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

// Patterns for what follows "cuda", "cu" or "hip". The first that matches counts.
static const struct {
    const char *pattern;
    enum call_category category;
} rules[] = {
    {"GraphLaunch*", CALL_GRAPH_LAUNCH},
    {"Graph*", CALL_OTHER},
    {"LaunchHostFunc*", CALL_OTHER},
    {"Launch*", CALL_LAUNCH},
    {"*Launch*Kernel*", CALL_LAUNCH},
    {"*Memcpy*", CALL_COPY},
    {"Memset*", CALL_MEMSET},
    {"*Synchronize", CALL_SYNC},
    {"*Malloc*", CALL_ALLOCATE},
    {"MemAlloc*", CALL_ALLOCATE},
    {"*HostAlloc", CALL_ALLOCATE},
    {"*HostRegister", CALL_ALLOCATE},
    {"*Array*Create", CALL_ALLOCATE},
    {"MemCreate", CALL_ALLOCATE},
    {"Free*", CALL_FREE},
    {"MemFree*", CALL_FREE},
    {"HostFree", CALL_FREE},
    {"*HostUnregister", CALL_FREE},
    {"*ArrayDestroy", CALL_FREE},
    {"MemRelease", CALL_FREE},
    {"StreamBeginCapture*", CALL_CAPTURE},
    {"StreamEndCapture", CALL_CAPTURE},
    {"ProfilerSt*", CALL_PROFILER},
    {"CtxCreate", CALL_CONTEXT},
    {"DevicePrimaryCtxRetain", CALL_CONTEXT},
};

struct text api_call_name(struct text name) {
    for (;;) {
        const char *mark = name.size ? memrchr(name.data, '_', name.size) : NULL;
        if (!mark || mark == name.data)
            return name;
        struct text ending = {mark + 1, (uint32_t)(name.data + name.size - mark - 1)};
        bool versioned = ending.size > 1 && ending.data[0] == 'v' &&
                         text_number((struct text){ending.data + 1, ending.size - 1}).known;
        if (!versioned && !text_is(ending, "ptsz") && !text_is(ending, "ptds") &&
            !text_is(ending, "spt"))
            return name;
        name.size -= ending.size + 1;
    }
}

static size_t prefix_bytes(struct text name) {
    static const char *const prefixes[] = {"cuda", "cu", "hip"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (name.size > size && memcmp(name.data, prefixes[i], size) == 0 &&
            isupper((unsigned char)name.data[size]))
            return size;
    }
    return 0;
}

bool api_call_is_named(struct text name) {
    return prefix_bytes(name) > 0;
}

struct api_call api_call_of(struct text name) {
    name = api_call_name(name);
    size_t skipped = prefix_bytes(name);
    if (!skipped)
        return (struct api_call){0};
    char verb[64];
    snprintf(verb, sizeof verb, "%.*s", (int)(name.size - skipped), name.data + skipped);
    struct api_call call = {0};
    for (size_t i = COUNT_OF(rules); i--;)
        if (glob_match(rules[i].pattern, verb, strlen(verb)))
            call.category = (uint8_t)rules[i].category;
    if (call.category == CALL_COPY)
        call.flags = strstr(verb, "HtoD")   ? CALL_TO_DEVICE
                     : strstr(verb, "DtoH") ? CALL_TO_HOST
                                            : 0;
    return call;
}
