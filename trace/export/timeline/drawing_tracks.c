#include "trace/export/timeline/drawing_tracks.h"

#include "trace/export/timeline/drawing.h"

#include <inttypes.h>

enum {
    FIRST_INVENTED_TID = 1 << 30, // above every real thread's
    LANES_SEARCHED = 16,
    DEPTH_LIMIT = 500, // Perfetto drops what lies over 512 deep
};

void tracks_free(struct tracks *tracks) {
    for (size_t kind = 0; kind < TRACK_KINDS; kind++) {
        for (size_t i = 0; i < tracks->lists[kind].count; i++) {
            struct track *track = &tracks->lists[kind].items[i];
            for (size_t lane = 0; lane < track->lanes.count; lane++)
                free(track->lanes.items[lane].ends_ns.items);
            free(track->lanes.items);
            free(track->operators.items);
        }
        free(tracks->lists[kind].items);
        idmap_free(&tracks->keys[kind]);
    }
    idmap_free(&tracks->devices);
}

uint64_t tracks_gpu_pid(struct tracks *tracks, uint16_t device) {
    uint64_t pid = tracks->first_gpu_pid + device;
    size_t known_count = tracks->devices.keys.count;
    if (idmap_add(&tracks->devices, device) == known_count)
        tracks->drawing->pen->process(tracks->drawing, pid, device);
    return pid;
}

struct track *tracks_find(struct tracks *tracks, enum track_kind kind, uint64_t key) {
    size_t index = idmap_add(&tracks->keys[kind], key);
    if (index == tracks->lists[kind].count)
        *LIST_ADD(tracks->lists[kind]) = (struct track){.kind = kind, .key = key};
    return &tracks->lists[kind].items[index];
}

static char *name_of(struct catalog *catalog, const struct track *track) {
    static const char *const fixed[TRACK_KINDS] = {[TRACK_STARTED] = "started ranges",
                                                   [TRACK_STEPS] = "steps",
                                                   [TRACK_PHASES] = "phases",
                                                   [TRACK_COLLECTIVES] = "collectives",
                                                   [TRACK_WAITS] = "waits between streams"};
    uint32_t number = (uint32_t)track->key, domain = (uint32_t)(track->key >> 32);
    if (fixed[track->kind])
        return heap_printf("%s", fixed[track->kind]);
    if (track->kind == TRACK_STREAM)
        return heap_printf("stream %" PRIu32, number);
    struct text name = track->kind == TRACK_MODULES ? text_of("modules")
                       : domain                     ? catalog_name(catalog, domain)
                                                    : catalog_thread_name(catalog, number);
    if (!name.size)
        return heap_printf("thread %" PRIu32, number);
    return heap_printf("thread %" PRIu32 " (%s%s)", number, domain ? "NVTX " : "", name.data);
}

static struct lane_row *add_lane(struct tracks *tracks, struct track *track) {
    struct drawing *drawing = tracks->drawing;
    uint32_t number = (uint32_t)track->key;
    bool on_gpu = track->kind == TRACK_STREAM, first = !track->lanes.count;
    bool keeps_number =
        first && (track->kind == TRACK_THREAD || (on_gpu && number < FIRST_INVENTED_TID));
    uint64_t pid = on_gpu ? tracks_gpu_pid(tracks, (uint16_t)(track->key >> 32)) : tracks->host_pid;
    struct lane_row *lane = LIST_ADD(track->lanes);
    lane->row = (struct row_id){
        pid, keeps_number ? number : FIRST_INVENTED_TID + tracks->invented_tids++, drawing->rows++};
    char *name = name_of(&drawing->trace->catalog, track);
    struct row_look look = {.name = name,
                            .sort_index =
                                track->kind <= TRACK_STREAM ? number : track->kind != TRACK_STEPS,
                            .is_thread = keeps_number && !on_gpu,
                            .is_extra = !first};
    drawing->pen->row(drawing, lane->row, &look);
    free(name);
    return lane;
}

struct row_id tracks_first_row(struct tracks *tracks, struct track *track) {
    return (track->lanes.count ? track->lanes.items : add_lane(tracks, track))->row;
}

static bool has_room(struct lane_row *lane, bool nests, uint64_t start_ns, uint64_t end_ns) {
    size_t *depth = &lane->ends_ns.count;
    while (*depth && lane->ends_ns.items[*depth - 1] <= start_ns)
        --*depth;
    return !*depth || (nests && *depth < DEPTH_LIMIT && end_ns <= lane->ends_ns.items[*depth - 1]);
}

// Beyond the first few, lanes are tried one a call, so that any number of overlapping events costs
// linear time.
struct row_id tracks_place(struct tracks *tracks, struct track *track, uint64_t start_ns,
                           uint64_t duration_ns) {
    uint64_t end_ns = capped_sum(start_ns, duration_ns);
    size_t count = track->lanes.count;
    struct lane_row *lane = NULL;
    for (size_t i = 0; !lane && i < lesser(count, LANES_SEARCHED + 1); i++) {
        size_t at = i < LANES_SEARCHED ? i : i + track->turn++ % (count - i);
        if (has_room(&track->lanes.items[at], track->kind < TRACK_STREAM, start_ns, end_ns))
            lane = &track->lanes.items[at];
    }
    if (!lane)
        lane = add_lane(tracks, track);
    *LIST_ADD(lane->ends_ns) = end_ns;
    return lane->row;
}

uint64_t track_operator_at(struct track *thread, uint64_t time_ns) {
    pair_list *open = &thread->operators;
    while (open->count && open->items[open->count - 1].key <= time_ns)
        open->count--;
    return open->count ? open->items[open->count - 1].value : 0;
}
