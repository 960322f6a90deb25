// Verbs for NVTX, through NVIDIA's own header. A STYLE says how the label is passed: `plain`,
// `wide`, `event`, `wide-event`, or within the job's domain `domain` and `registered`.
#include "tests/scenarios/script/script.h"

#include <locale.h>
#include <nvtx3/nvToolsExt.h>

enum { WIDE_LIMIT = 128, RANGE_LIMIT = 16 };

enum style { PLAIN, WIDE, EVENT, WIDE_EVENT, DOMAIN, REGISTERED, STYLE_LIMIT };

struct label {
    enum style style;
    const char *text;
    wchar_t wide[WIDE_LIMIT];
    nvtxEventAttributes_t event;
};

static _Atomic nvtxRangeId_t ranges[RANGE_LIMIT];

static nvtxDomainHandle_t domain(void) {
    static _Thread_local nvtxDomainHandle_t handle;
    if (!handle)
        handle = nvtxDomainCreateA("library");
    return handle;
}

static enum style find_style(const char *name) {
    static const char *const names[] = {"plain",      "wide",   "event",
                                        "wide-event", "domain", "registered"};
    enum style style = PLAIN;
    while (style < STYLE_LIMIT && strcmp(names[style], name) != 0)
        style++;
    EXPECT(style < STYLE_LIMIT);
    return style;
}

// The process stays in the C locale, as most jobs do.
static void widen(wchar_t *wide, const char *text) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    EXPECT(utf8);
    locale_t previous = uselocale(utf8);
    EXPECT(mbstowcs(wide, text, WIDE_LIMIT) < WIDE_LIMIT);
    uselocale(previous);
    freelocale(utf8);
}

static void read_label(struct label *label, char *const *words) {
    label->style = find_style(words[0]);
    label->text = words[1];
    label->event = (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                           .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                           .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                           .message.ascii = label->text};
    if (label->style == WIDE || label->style == WIDE_EVENT) {
        widen(label->wide, label->text);
        label->event.messageType = NVTX_MESSAGE_TYPE_UNICODE;
        label->event.message.unicode = label->wide;
    } else if (label->style == REGISTERED) {
        label->event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        label->event.message.registered = nvtxDomainRegisterStringA(domain(), label->text);
    }
}

#define CALL(function, label)                                      \
    ((label).style == PLAIN   ? nvtx##function##A((label).text)    \
     : (label).style == WIDE  ? nvtx##function##W((label).wide)    \
     : (label).style < DOMAIN ? nvtx##function##Ex(&(label).event) \
                              : nvtxDomain##function##Ex(domain(), &(label).event))

static void mark(const struct statement *s) {
    struct label label;
    read_label(&label, s->words);
    CALL(Mark, label);
}

static void push(const struct statement *s) {
    struct label label;
    read_label(&label, s->words);
    CALL(RangePush, label);
}

static void pop(const struct statement *s) {
    if (find_style(s->words[0]) < DOMAIN)
        nvtxRangePop();
    else
        nvtxDomainRangePop(domain());
}

static void range(const struct statement *s) {
    nvtxRangePushA(s->words[0]);
    script_run(s->block);
    nvtxRangePop();
}

static void begin(const struct statement *s) {
    struct label label;
    read_label(&label, s->words + 1);
    ranges[number(s, 0) % RANGE_LIMIT] = CALL(RangeStart, label);
}

static void end(const struct statement *s) {
    nvtxRangeId_t id = ranges[number(s, 0) % RANGE_LIMIT];
    if (find_style(s->words[1]) < DOMAIN)
        nvtxRangeEnd(id);
    else
        nvtxDomainRangeEnd(domain(), id);
}

const struct verb nvtx_verbs[] = {
    {"mark", "STYLE LABEL", mark},
    {"push", "STYLE LABEL", push},
    {"pop", "STYLE", pop},
    {"range", "LABEL [...]", range},
    {"begin", "SLOT STYLE LABEL", begin},
    {"end", "SLOT STYLE", end},
    {0},
};
