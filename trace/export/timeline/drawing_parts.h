// What the files that turn a process's records into events share. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_DRAWING_PARTS_H
#define GPUSHIM_EXPORT_TIMELINE_DRAWING_PARTS_H

#include "trace/export/timeline/drawing.h"
#include "trace/model/merge.h"
#include "trace/model/timeline.h"

static inline bool drawing_has(const struct drawing *drawing, enum export_part part) {
    return !(drawing->request->left_out >> part & 1);
}

// False once a trial has its answer.
static inline bool drawing_goes_on(const struct drawing *drawing) {
    const struct export_trial *trial = drawing->request->trial;
    return !trial || trial->bytes <= trial->limit_bytes;
}

static inline uint32_t drawing_name(struct drawing *drawing, uint32_t name) {
    return word_of_name(&drawing->words, &drawing->trace->catalog, name, AS_RECORDED);
}

static inline uint32_t drawing_word(struct drawing *drawing, const char *string) {
    return word_kept(&drawing->words, text_of(string));
}

static inline uint64_t drawing_link(struct drawing *drawing, uint64_t correlation) {
    uint64_t link = correlation ? correlation + drawing->link_offset : 0;
    drawing->last_link = greater(drawing->last_link, link);
    return link;
}

// Begins an event with a length, or an instant if that is unknown. Its row is still to be set.
// Both ends move with a drifting clock, so that slices still nest.
static inline void drawn_begin(struct drawn *event, const struct drawing *drawing,
                               uint32_t category, uint32_t name, uint64_t start_ns,
                               struct maybe duration_ns) {
    const struct catalog *catalog = &drawing->trace->catalog;
    event->shape = duration_ns.known ? SHAPE_SLICE : SHAPE_INSTANT;
    event->category = category;
    event->name = name;
    event->wall_ns = catalog_wall_ns(catalog, start_ns);
    event->duration_ns = duration_ns.value;
    if (catalog->skew.drift != 0)
        event->duration_ns = floored_difference(
            catalog_wall_ns(catalog, capped_sum(start_ns, duration_ns.value)), event->wall_ns);
    event->flow = FLOW_NONE;
    event->kind = 0;
    event->count = 0;
}

static inline void drawn_add(struct drawn *event, uint16_t key, enum value_type type,
                             uint64_t number) {
    struct argument *argument = &event->arguments[event->count++];
    argument->key = key;
    argument->type = (uint8_t)type;
    argument->number = number;
}

static inline void drawn_number(struct drawn *event, uint16_t key, uint64_t number) {
    drawn_add(event, key, VALUE_NUMBER, number);
}

// Left out if it is 0.
static inline void drawn_if_any(struct drawn *event, uint16_t key, enum value_type type,
                                uint64_t number) {
    if (number)
        drawn_add(event, key, type, number);
}

static inline void drawn_finish(const struct drawn *event, struct drawing *drawing) {
    drawing->pen->event(drawing, event);
}

// drawing_host.c: the last is for ranges, calls, collectives and GPU work.
void draw_steps(struct drawing *drawing);
void draw_phase(struct drawing *drawing, const struct record_phase *phase);
void draw_in_host_order(struct drawing *drawing, struct merge_aside aside);

// drawing_gpu.c. `carried` is what a kernel does for NCCL, or NULL.
void draw_work(struct drawing *drawing, const struct merged *work,
               const struct record_collective *carried);
void draw_wait(struct drawing *drawing, const struct record_wait *wait);

// drawing_collectives.c: they are read alongside the launches that carry them out.
struct collectives {
    struct timeline *timeline;
    const struct event *next;
    struct record_collective *recent; // by correlation id
};
void collectives_open(struct collectives *collectives, struct drawing *drawing);
void collectives_draw_until(struct collectives *collectives, struct drawing *drawing,
                            uint64_t time_ns);
const struct record_collective *collectives_carried_by(const struct collectives *collectives,
                                                       uint64_t correlation);
void collectives_close(struct collectives *collectives);
void drawn_add_collective(struct drawn *event, struct drawing *drawing,
                          const struct record_collective *collective);

// drawing_levels.c: memory and sensors.
void draw_allocation(struct drawing *drawing, const struct record_allocation *allocation);
void draw_tensor(struct drawing *drawing, const struct record_tensor *tensor);
void draw_reading(struct drawing *drawing, const struct record_reading *reading);
void draw_sample(struct drawing *drawing, const struct record_memory *sample);
void draw_sensor(struct drawing *drawing, const struct record_sensor *sensor);

#endif
