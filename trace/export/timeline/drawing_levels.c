// Memory and sensors as events and counters.
#include "trace/export/timeline/drawing_parts.h"

// Kineto's numbers for the two kinds of memory.
enum { KINETO_CPU = 0, KINETO_CUDA = 1 };

struct counted {
    uint64_t time_ns;
    uint16_t device;
    uint32_t category;
    uint16_t unit;
    const struct record_memory *sample; // for an import, or NULL
};

static void draw_level(struct drawing *drawing, struct counted level, uint32_t name,
                       uint64_t value) {
    struct drawn event;
    drawn_begin(&event, drawing, level.category, name, level.time_ns, (struct maybe){0});
    event.shape = SHAPE_COUNTER;
    event.row = (struct row_id){.pid = level.device < DEVICE_ALL
                                           ? tracks_gpu_pid(&drawing->tracks, level.device)
                                           : drawing->tracks.host_pid};
    event.kind = level.sample ? RECORD_MEMORY : 0;
    event.record = level.sample;
    drawn_number(&event, level.unit, value);
    drawn_finish(&event, drawing);
}

static struct counted bytes_at(uint64_t time_ns, uint16_t device) {
    return (struct counted){time_ns, device, WORD_MEMORY, WORD_BYTES, NULL};
}

static uint32_t total_of(uint16_t device) {
    return device == DEVICE_HOST ? WORD_PINNED_TOTAL : WORD_CUDA_TOTAL;
}

static void draw_frameworks(struct drawing *drawing, struct counted level, uint64_t allocated_bytes,
                            uint64_t reserved_bytes) {
    draw_level(drawing, level, WORD_ALLOCATED, allocated_bytes);
    if (level.device != DEVICE_HOST)
        draw_level(drawing, level, WORD_RESERVED, reserved_bytes);
}

// In the form of a tensor's record, whatever it stands for.
static void begin_change(struct drawn *event, struct drawing *drawing, uint32_t name,
                         const struct record_tensor *change) {
    struct tracks *tracks = &drawing->tracks;
    bool on_one_gpu = change->device < DEVICE_ALL;
    drawn_begin(event, drawing, WORD_INSTANT, name, change->time_ns, (struct maybe){0});
    event->row = tracks_first_row(tracks, tracks_find(tracks, TRACK_THREAD, change->thread));
    drawn_number(event, WORD_DEVICE_TYPE, change->device == DEVICE_HOST ? KINETO_CPU : KINETO_CUDA);
    drawn_add(event, WORD_DEVICE_ID, on_one_gpu ? VALUE_NUMBER : VALUE_NEGATIVE,
              on_one_gpu ? change->device : 1);
    drawn_number(event, WORD_ADDRESS, change->address);
    drawn_add(event, WORD_CHANGE, change->freed && change->bytes ? VALUE_NEGATIVE : VALUE_NUMBER,
              change->bytes);
    drawn_number(event, WORD_TOTAL_ALLOCATED, change->allocated_bytes);
    drawn_number(event, WORD_TOTAL_RESERVED, change->reserved_bytes);
    if (change->module)
        drawn_add(event, WORD_MODULE, VALUE_WORD, drawing_name(drawing, change->module));
}

// Under a framework, tools take "[memory]" for its tensors, whose totals these would garble.
void draw_allocation(struct drawing *drawing, const struct record_allocation *allocation) {
    if (drawing->pen->counts_blocks) {
        draw_level(drawing, bytes_at(allocation->time_ns, allocation->device),
                   total_of(allocation->device), allocation->live_bytes);
        return;
    }
    struct drawn event;
    begin_change(&event, drawing,
                 drawing->trace->catalog.tensor_peaks.count ? WORD_CUDA_MEMORY_EVENT
                                                            : WORD_MEMORY_EVENT,
                 &(struct record_tensor){.time_ns = allocation->time_ns,
                                         .address = allocation->address,
                                         .bytes = allocation->bytes,
                                         .allocated_bytes = allocation->live_bytes,
                                         .reserved_bytes = allocation->live_bytes,
                                         .thread = allocation->thread,
                                         .device = allocation->device,
                                         .freed = allocation->freed});
    drawn_finish(&event, drawing);
}

void draw_tensor(struct drawing *drawing, const struct record_tensor *tensor) {
    if (drawing->pen->counts_blocks) {
        draw_frameworks(drawing, bytes_at(tensor->time_ns, tensor->device), tensor->allocated_bytes,
                        tensor->reserved_bytes);
        return;
    }
    struct drawn event;
    begin_change(&event, drawing, WORD_MEMORY_EVENT, tensor);
    drawn_add(&event, WORD_OWN, VALUE_WORD, WORD_TENSOR);
    drawn_finish(&event, drawing);
}

static void draw_total(struct drawing *drawing, const struct record_reading *reading,
                       uint16_t device) {
    static const char *const moments[] = {"before forward", "after forward", "before backward",
                                          "after backward"};
    bool on_host = device == DEVICE_HOST;
    struct drawn event;
    begin_change(&event, drawing, WORD_MEMORY_EVENT,
                 &(struct record_tensor){.time_ns = reading->time_ns,
                                         .allocated_bytes = on_host ? reading->host_bytes
                                                                    : reading->allocated_bytes,
                                         .reserved_bytes = on_host ? 0 : reading->reserved_bytes,
                                         .thread = reading->thread,
                                         .device = device,
                                         .module = reading->module});
    drawn_add(&event, WORD_MOMENT, VALUE_WORD, drawing_word(drawing, moments[reading->moment]));
    event.kind = on_host ? 0 : RECORD_READING;
    event.record = reading;
    drawn_finish(&event, drawing);
}

// A module's totals are changes of no bytes: one for the GPUs together, and one for the CPU.
void draw_reading(struct drawing *drawing, const struct record_reading *reading) {
    const struct catalog *catalog = &drawing->trace->catalog;
    if (reading->moment > MOMENT_AFTER_BACKWARD)
        return;
    draw_total(drawing, reading,
               catalog->devices.count == 1 ? (uint16_t)catalog->devices.items[0].ordinal
                                           : DEVICE_ALL);
    if (reading->host_bytes || !catalog->losses[LOSS_HOST_TENSORS])
        draw_total(drawing, reading, DEVICE_HOST);
}

void draw_sample(struct drawing *drawing, const struct record_memory *sample) {
    struct counted level = bytes_at(sample->time_ns, sample->device), whole = level;
    whole.sample = sample;
    if (trace_cuda_bytes(drawing->trace, sample->live_bytes).known)
        draw_level(drawing, whole, total_of(sample->device), sample->live_bytes);
    if (sample->used_bytes)
        draw_level(drawing, level, sample->device == DEVICE_HOST ? WORD_RESIDENT : WORD_USED,
                   sample->used_bytes);
    if (sample->device != DEVICE_ALL && (sample->allocated_bytes || sample->peak_allocated_bytes))
        draw_frameworks(drawing, level, sample->allocated_bytes, sample->reserved_bytes);
}

void draw_sensor(struct drawing *drawing, const struct record_sensor *sensor) {
    const struct {
        uint32_t name;
        uint16_t unit;
        uint64_t value;
    } gauges[] = {{WORD_CLOCK, WORD_MEGAHERTZ, sensor->clock_mhz},
                  {WORD_POWER, WORD_MILLIWATTS, sensor->power_mw},
                  {WORD_TEMPERATURE, WORD_CELSIUS, sensor->temperature_c}};
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        if (gauges[i].value)
            draw_level(drawing,
                       (struct counted){sensor->time_ns, sensor->device, WORD_SENSOR,
                                        gauges[i].unit, NULL},
                       gauges[i].name, gauges[i].value);
}
