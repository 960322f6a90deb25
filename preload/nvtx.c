// NVTX version 3. Each library that uses it has its own copy of the headers, which calls
// InitializeInjectionNvtx2 once, to have its table of functions filled in. The job's threads.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <wchar.h>

#include "collector/calls/ranges.h"
#include "collector/collector.h"
#include "collector/names.h"
#include "preload/effects.h"

enum { WIDE_TEXT_BYTES = RANGE_TEXT_LIMIT_BYTES };

static char *put_utf8(char *out, uint32_t letter) {
    if (letter > 0x10ffff || (letter >= 0xd800 && letter < 0xe000))
        letter = 0xfffd;
    int tail = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
    *out++ = (char)((tail ? 0xff80 >> tail : 0) | letter >> 6 * tail);
    while (tail--)
        *out++ = (char)(0x80 | (letter >> 6 * tail & 0x3f));
    return out;
}

// The job's locale has no say, and a long text is cut.
static const char *narrow(const wchar_t *text, char room[WIDE_TEXT_BYTES]) {
    char *out = room;
    for (; text && *text && out + 4 < room + WIDE_TEXT_BYTES; text++)
        out = put_utf8(out, (uint32_t)*text);
    *out = '\0';
    return room;
}

// The handle of a domain or a registered string is its id in the name table.
static uint32_t id_of(const void *handle) {
    return (uintptr_t)handle < NAMES_LIMIT ? (uint32_t)(uintptr_t)handle : 0;
}

static void *handle_of(const char *text, enum name_use use) {
    return (void *)(uintptr_t)names_intern(text, use);
}

static struct label label_of(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event,
                             char room[WIDE_TEXT_BYTES]) {
    struct label label = {.domain = id_of(domain)};
    int type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    if (type == NVTX_MESSAGE_TYPE_ASCII)
        label.text = event->message.ascii;
    else if (type == NVTX_MESSAGE_TYPE_UNICODE)
        label.text = narrow(event->message.unicode, room);
    else if (type == NVTX_MESSAGE_TYPE_REGISTERED)
        label.name = id_of(event->message.registered);
    return label;
}

// The four forms of a function that takes a label.
#define LABELLED(result, verb, give)                                     \
    static result verb##_in_domain(nvtxDomainHandle_t domain,            \
                                   const nvtxEventAttributes_t *event) { \
        char room[WIDE_TEXT_BYTES];                                      \
        give ranges_##verb(label_of(domain, event, room));               \
    }                                                                    \
    static result verb##_event(const nvtxEventAttributes_t *event) {     \
        give verb##_in_domain(NULL, event);                              \
    }                                                                    \
    static result verb##_text(const char *text) {                        \
        give ranges_##verb((struct label){.text = text});                \
    }                                                                    \
    static result verb##_wide(const wchar_t *text) {                     \
        char room[WIDE_TEXT_BYTES];                                      \
        give verb##_text(narrow(text, room));                            \
    }
LABELLED(void, mark, )
LABELLED(int, push, return )
LABELLED(nvtxRangeId_t, start, return )

static int pop_in_domain(nvtxDomainHandle_t domain) {
    return ranges_pop(id_of(domain));
}

static int pop(void) {
    return ranges_pop(0);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
    (void)domain;
    ranges_end(id);
}

static nvtxStringHandle_t register_text(nvtxDomainHandle_t domain, const char *text) {
    (void)domain;
    return handle_of(text, NAME_OF_LABEL);
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *text) {
    char room[WIDE_TEXT_BYTES];
    return register_text(domain, narrow(text, room));
}

static nvtxDomainHandle_t create_domain(const char *name) {
    return handle_of(name, NAME_OF_CODE);
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *name) {
    char room[WIDE_TEXT_BYTES];
    return create_domain(narrow(name, room));
}

#define ROW(module, name, function) \
    { NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)(function) }
static const struct row {
    NvtxCallbackModule module;
    unsigned index;
    NvtxFunctionPointer function;
} rows[] = {
    ROW(CORE, MarkEx, mark_event),
    ROW(CORE, MarkA, mark_text),
    ROW(CORE, MarkW, mark_wide),
    ROW(CORE, RangeStartEx, start_event),
    ROW(CORE, RangeStartA, start_text),
    ROW(CORE, RangeStartW, start_wide),
    ROW(CORE, RangeEnd, ranges_end),
    ROW(CORE, RangePushEx, push_event),
    ROW(CORE, RangePushA, push_text),
    ROW(CORE, RangePushW, push_wide),
    ROW(CORE, RangePop, pop),
    ROW(CORE2, DomainMarkEx, mark_in_domain),
    ROW(CORE2, DomainRangeStartEx, start_in_domain),
    ROW(CORE2, DomainRangeEnd, end_in_domain),
    ROW(CORE2, DomainRangePushEx, push_in_domain),
    ROW(CORE2, DomainRangePop, pop_in_domain),
    ROW(CORE2, DomainRegisterStringA, register_text),
    ROW(CORE2, DomainRegisterStringW, register_wide),
    ROW(CORE2, DomainCreateA, create_domain),
    ROW(CORE2, DomainCreateW, create_wide_domain),
};

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table);

// NVTX makes every function that is left unfilled do nothing.
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || !collector_prepare())
        return 0;
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        NvtxFunctionTable table;
        unsigned last;
        if (callbacks->GetModuleFunctionTable(row->module, &table, &last) && row->index <= last &&
            table[row->index])
            *table[row->index] = row->function;
    }
    return 1;
}
