// Rounds the host's most numerous times. Time is cut into cells, each of which ends at a whole
// unit of tensor events, and a time moves only where no other is in its way, so that no order
// changes.
#include "trace/format/builder.h"

#include <string.h>

// Cells far apart may share a place in the map, which only leaves more times exact.
enum { PLACES_A_RECORD = 128, LEAST_PLACES = 1 << 15, MOST_PLACES = 1 << 21, PLACES_A_BYTE = 4 };
enum { CELL_TAKEN = 1, CELL_SHARED = 2 };
enum { LEAST_RECORDS_TO_ROUND = 256, GAPS_A_SHORT_ONE = 128 };

struct cell_map {
    uint8_t *bytes;
    size_t places;  // a power of 2
    unsigned shift; // gives a cell's length
};

static uint64_t round_up(uint64_t time_ns, uint64_t unit_ns) {
    return ((time_ns - 1) | (unit_ns - 1)) + 1;
}

static size_t place_of(struct cell_map map, uint64_t time_ns) {
    return (time_ns - 1) >> map.shift & (map.places - 1);
}

static void take_cell(struct cell_map map, uint64_t time_ns) {
    size_t place = place_of(map, time_ns);
    uint8_t *byte = &map.bytes[place / PLACES_A_BYTE];
    unsigned taken = (unsigned)CELL_TAKEN << place % PLACES_A_BYTE * 2;
    *byte |= (uint8_t)(taken | (*byte & taken) * CELL_SHARED);
}

static bool cell_is(struct cell_map map, uint64_t time_ns, unsigned state) {
    size_t place = place_of(map, time_ns);
    return map.bytes[place / PLACES_A_BYTE] >> place % PLACES_A_BYTE * 2 & state;
}

static uint64_t raised_ns(struct cell_map map, uint64_t time_ns, uint64_t unit_ns) {
    uint64_t to_ns = round_up(time_ns, unit_ns);
    return to_ns < time_ns || cell_is(map, time_ns, CELL_SHARED) ? time_ns : to_ns;
}

static uint64_t lowered_ns(struct cell_map map, uint64_t time_ns, uint64_t unit_ns) {
    uint64_t to_ns = time_ns & ~(unit_ns - 1);
    bool leaves_cell = place_of(map, to_ns) != place_of(map, time_ns);
    bool is_blocked =
        cell_is(map, time_ns, CELL_SHARED) || (leaves_cell && cell_is(map, to_ns, CELL_TAKEN));
    return is_blocked ? time_ns : to_ns;
}

// A kind's time is its first field, and its length the second.
static void take_cells(struct cell_map map, const struct chunk_builder *builder) {
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++) {
        const struct table *table = &builder->tables[kind];
        if (!table->rows || table->schema->fields[0].role != ROLE_TIME)
            continue;
        const bool spans = table->schema->fields[1].role == ROLE_SPAN;
        for (size_t row = 0; row < table->rows; row++) {
            uint64_t times[2];
            memcpy(times, table->records.data + row * table->schema->record_size, sizeof times);
            take_cell(map, times[0]);
            if (spans)
                take_cell(map, times[0] + times[1]);
        }
    }
}

// A peak's own record has a time just after its event's, and may be in another chunk.
static bool may_be_peak(struct highest *by_slot, const struct record_tensor *tensor) {
    struct highest *highest = &by_slot[tensor->device % HIGHEST_SLOTS];
    if (highest->device != tensor->device)
        *highest = (struct highest){.device = tensor->device};
    bool allocated = tensor->allocated_bytes > highest->allocated_bytes;
    bool reserved = tensor->reserved_bytes > highest->reserved_bytes;
    if (allocated)
        highest->allocated_bytes = tensor->allocated_bytes;
    if (reserved)
        highest->reserved_bytes = tensor->reserved_bytes;
    return allocated || reserved;
}

// Upwards, since a phase may begin at an event's exact time and be written later. What follows a
// thread's last event is not known yet.
static void round_tensors(struct cell_map map, struct highest *highest,
                          struct record_tensor *tensors, size_t rows) {
    for (struct record_tensor *tensor = tensors; tensor + 1 < tensors + rows; tensor++)
        if (!may_be_peak(highest, tensor) && tensor[1].thread == tensor->thread)
            tensor->time_ns = raised_ns(map, tensor->time_ns, UINT64_C(1) << map.shift);
}

// Inwards, so that a call stays inside the steps, phases and ranges that are written later. Steps
// add up the time in synchronisation, so that stays exact.
static void round_calls(struct cell_map map, struct record_call *calls, size_t rows) {
    for (struct record_call *call = calls; call < calls + rows; call++) {
        uint64_t end_ns = call->start_ns + call->duration_ns;
        if (call->category == CALL_SYNC || end_ns < call->start_ns)
            continue;
        call->start_ns = raised_ns(map, call->start_ns, CALL_UNIT_NS);
        call->duration_ns = lowered_ns(map, end_ns, CALL_UNIT_NS) - call->start_ns;
    }
}

// The start of a range that is still open is not known here, nor the end of the present step. So
// the unit is less than the time that this host takes from one event to the very next.
static unsigned unit_shift_of(const struct table *table) {
    const struct record_tensor *tensors = (const void *)table->records.data;
    uint64_t unit_ns =
        table->rows < LEAST_RECORDS_TO_ROUND ? LEAST_TENSOR_UNIT_NS : MOST_TENSOR_UNIT_NS;
    for (; unit_ns > LEAST_TENSOR_UNIT_NS; unit_ns /= 2) {
        size_t short_gaps = 0;
        for (size_t row = 1; row < table->rows; row++)
            short_gaps += tensors[row].time_ns - tensors[row - 1].time_ns < unit_ns;
        if (short_gaps <= table->rows / GAPS_A_SHORT_ONE)
            break;
    }
    return (unsigned)__builtin_ctzll(unit_ns);
}

void chunk_builder_round_times(struct chunk_builder *host, const struct chunk_builder *steps) {
    const struct table *tensors = &host->tables[RECORD_TENSOR], *calls = &host->tables[RECORD_CALL];
    struct cell_map map = {.places = LEAST_PLACES, .shift = unit_shift_of(tensors)};
    while (map.places < MOST_PLACES && map.places < host->count * PLACES_A_RECORD)
        map.places *= 2;
    if (host->count < LEAST_RECORDS_TO_ROUND)
        return;
    map.bytes = format_buffer_reuse(&host->cells, map.places / PLACES_A_BYTE);
    if (!map.bytes)
        return;
    memset(map.bytes, 0, map.places / PLACES_A_BYTE);
    take_cells(map, host);
    take_cells(map, steps);
    if (tensors->rows)
        round_tensors(map, host->highest, (void *)tensors->records.data, tensors->rows);
    if (calls->rows)
        round_calls(map, (void *)calls->records.data, calls->rows);
}
