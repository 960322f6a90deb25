#include "trace/import/chrome/event.h"

#include "trace/import/input/json_habits.h"
#include "trace/import/sink/sink.h"

#include <string.h>

enum { SLOTS = 512 };

#define EVENT_SPELLING(constant, key) [constant] = {key, sizeof(key) - 1},
static const struct text spellings[EVENT_KEY_LIMIT] = {EVENT_MEMBERS(EVENT_SPELLING)
                                                           EVENT_ARGUMENT_KEYS(EVENT_SPELLING)};

static uint8_t member_slots[SLOTS], argument_slots[SLOTS];

static inline uint8_t *slot_of(uint8_t *slots, struct text key) {
    size_t at = key.size ? key.size * 67u + (unsigned char)key.data[0] * 11u +
                               (unsigned char)key.data[key.size - 1]
                         : 0;
    for (;; at++) {
        uint8_t *slot = &slots[at % SLOTS];
        struct text spelling = spellings[*slot];
        if (!*slot || (spelling.size == key.size && !memcmp(spelling.data, key.data, key.size)))
            return slot;
    }
}

__attribute__((constructor)) static void fill_slots(void) {
    for (unsigned key = KEY_UNUSED + 1; key < EVENT_KEY_LIMIT; key++)
        *slot_of(key <= KEY_ARGUMENTS ? member_slots : argument_slots, spellings[key]) =
            (uint8_t)key;
    *slot_of(member_slots, spellings[ARG_OWN]) = ARG_OWN;
}

static inline void keep(struct chrome_event *event, unsigned key, struct text value) {
    if (value.data) {
        event->values[key] = value;
        event->present |= UINT64_C(1) << key;
    }
}

static unsigned argument_key(struct text name) {
    return *slot_of(argument_slots, name);
}

static unsigned member_key(struct text name) {
    return *slot_of(member_slots, name);
}

static void read_arguments(struct chrome_event *event, struct scan *scan) {
    static struct habits habits;
    for (unsigned last = 0, key; habits_member(&habits, &last, scan, argument_key, &key);)
        keep(event, key, scan_value(scan));
}

void event_read(struct chrome_event *event, struct scan *scan) {
    static struct habits habits;
    event->present = 0;
    for (unsigned last = 0, key; habits_member(&habits, &last, scan, member_key, &key);) {
        if (key == KEY_ARGUMENTS && scan_enter(scan, '{'))
            read_arguments(event, scan);
        else
            keep(event, key, scan_value(scan));
    }
}

struct maybe event_number(const struct chrome_event *event, enum event_key key) {
    if (!event_has(event, key))
        return (struct maybe){0};
    struct decimal number = decimal_of(event->values[key], 0);
    return known_if(number.known && !number.negative, number.magnitude);
}

bool event_flag(const struct chrome_event *event, enum event_key key) {
    return event_has(event, key) && text_is(event->values[key], "true");
}

bool event_time(const struct chrome_event *event, enum event_key key, int64_t *time_ns) {
    struct decimal number = decimal_of(event_text(event, key), 3);
    if (!number.known || number.magnitude >= (uint64_t)SINK_TIME_LIMIT_NS)
        return false;
    *time_ns = number.negative ? -(int64_t)number.magnitude : (int64_t)number.magnitude;
    return true;
}
