#include "trace/export/chrome_tracks.h"

#include "trace/export/chrome_facts.h"

#include <inttypes.h>

enum {
    FIRST_INVENTED_TID = 1 << 30, // above every real thread's
    GPU_SORT_INDEX = 5000000,
    LANES_SEARCHED = 16,
};

static void open_metadata(struct json *json, const char *name, struct row_id row) {
    json_row(json);
    json_string(json, "ph", "M");
    json_string(json, "name", name);
    json_number(json, "ts", 0);
    json_number(json, "pid", row.pid);
    json_number(json, "tid", row.tid);
    json_object(json, "args");
}

static void close_metadata(struct json *json) {
    json_end_object(json);
    json_end_object(json);
}

static void name_process(struct tracks *tracks, uint64_t pid, const char *labels,
                         uint64_t sort_index) {
    struct json *json = tracks->json;
    struct row_id row = {pid, 0};
    open_metadata(json, "process_name", row);
    json_string(json, "name", tracks->label);
    json_object(json, "gpushim");
    json_number(json, "process", tracks->sort_index);
    if (pid == tracks->host_pid)
        chrome_write_facts(json, tracks->trace, tracks->base_wall_ns, tracks->filtered);
    json_end_object(json);
    close_metadata(json);
    open_metadata(json, "process_labels", row);
    json_string(json, "labels", labels);
    close_metadata(json);
    open_metadata(json, "process_sort_index", row);
    json_number(json, "sort_index", sort_index);
    close_metadata(json);
}

// It frees the name.
static void name_row(struct json *json, struct row_id row, char *name, uint64_t sort_index) {
    open_metadata(json, "thread_name", row);
    json_string(json, "name", name);
    close_metadata(json);
    open_metadata(json, "thread_sort_index", row);
    json_number(json, "sort_index", sort_index);
    close_metadata(json);
    free(name);
}

void tracks_start(struct tracks *tracks) {
    name_process(tracks, tracks->host_pid, "CPU", tracks->sort_index);
}

void tracks_free(struct tracks *tracks) {
    for (size_t kind = 0; kind < TRACK_KINDS; kind++) {
        for (size_t i = 0; i < tracks->lists[kind].count; i++)
            free(tracks->lists[kind].items[i].lanes.items);
        free(tracks->lists[kind].items);
        idmap_free(&tracks->keys[kind]);
    }
    idmap_free(&tracks->devices);
    free(tracks->label);
}

uint64_t tracks_gpu_pid(struct tracks *tracks, uint16_t device) {
    uint64_t pid = tracks->first_gpu_pid + device;
    size_t known_count = tracks->devices.keys.count;
    if (idmap_add(&tracks->devices, device) == known_count) {
        char *labels = heap_printf("GPU %u", device);
        name_process(tracks, pid, labels, GPU_SORT_INDEX + tracks->sort_index * 64 + device);
        free(labels);
    }
    return pid;
}

static struct track *track_of(struct tracks *tracks, enum track_kind kind, uint64_t key) {
    size_t index = idmap_add(&tracks->keys[kind], key);
    return index < tracks->lists[kind].count ? &tracks->lists[kind].items[index]
                                             : LIST_ADD(tracks->lists[kind]);
}

static uint64_t invent_tid(struct tracks *tracks) {
    return FIRST_INVENTED_TID + tracks->invented_tids++;
}

static char *thread_label(struct tracks *tracks, uint32_t thread, uint32_t domain) {
    struct text name = domain ? catalog_name(&tracks->trace->catalog, domain)
                              : catalog_thread_name(&tracks->trace->catalog, thread);
    if (!name.size)
        return heap_printf("thread %" PRIu32, thread);
    return heap_printf("thread %" PRIu32 " (%s%s)", thread, domain ? "NVTX " : "", name.data);
}

struct row_id tracks_thread(struct tracks *tracks, uint32_t thread, uint32_t domain) {
    struct track *track =
        track_of(tracks, domain ? TRACK_DOMAIN : TRACK_THREAD, (uint64_t)domain << 32 | thread);
    if (!track->lanes.count) {
        struct row_id row = {tracks->host_pid, domain ? invent_tid(tracks) : thread};
        *LIST_ADD(track->lanes) = (struct pair){.key = row.tid};
        name_row(tracks->json, row, thread_label(tracks, thread, domain), thread);
    }
    return (struct row_id){tracks->host_pid, track->lanes.items[0].key};
}

struct row_id tracks_modules(struct tracks *tracks, uint32_t thread) {
    struct track *track = track_of(tracks, TRACK_MODULES, thread);
    if (!track->lanes.count) {
        struct row_id row = {tracks->host_pid, invent_tid(tracks)};
        *LIST_ADD(track->lanes) = (struct pair){.key = row.tid};
        name_row(tracks->json, row, heap_printf("thread %" PRIu32 " (modules)", thread), thread);
    }
    return (struct row_id){tracks->host_pid, track->lanes.items[0].key};
}

// A lane that is free by the start, or NULL. Beyond the first few, lanes are tried one a call, so
// that any number of overlapping events costs linear time.
static struct pair *take_lane(struct track *track, struct pair times_ns) {
    size_t count = track->lanes.count;
    for (size_t i = 0; i < lesser(count, LANES_SEARCHED + 1); i++) {
        size_t at = i < LANES_SEARCHED ? i : i + track->turn++ % (count - i);
        if (track->lanes.items[at].value <= times_ns.key) {
            track->lanes.items[at].value = times_ns.value;
            return &track->lanes.items[at];
        }
    }
    return NULL;
}

struct row_id tracks_host(struct tracks *tracks, enum track_kind kind, struct pair times_ns) {
    struct track *track = track_of(tracks, kind, 0);
    const struct pair *lane = take_lane(track, times_ns);
    struct row_id row = {tracks->host_pid, lane ? lane->key : invent_tid(tracks)};
    if (!lane) {
        *LIST_ADD(track->lanes) = (struct pair){row.tid, times_ns.value};
        const char *name = kind == TRACK_STEPS    ? "steps"
                           : kind == TRACK_PHASES ? "phases"
                                                  : "started ranges";
        name_row(tracks->json, row, heap_printf("%s", name), kind != TRACK_STEPS);
    }
    return row;
}

struct row_id tracks_stream(struct tracks *tracks, uint16_t device, uint32_t stream,
                            struct pair times_ns) {
    struct track *track = track_of(tracks, TRACK_STREAM, (uint64_t)device << 32 | stream);
    const struct pair *lane = take_lane(track, times_ns);
    if (lane)
        return (struct row_id){tracks->first_gpu_pid + device, lane->key};
    bool first = !track->lanes.count;
    struct row_id row = {tracks_gpu_pid(tracks, device),
                         first && stream < FIRST_INVENTED_TID ? stream : invent_tid(tracks)};
    *LIST_ADD(track->lanes) = (struct pair){row.tid, times_ns.value};
    name_row(tracks->json, row,
             heap_printf("stream %" PRIu32 "%s", stream, first ? "" : " (overlapping)"), stream);
    return row;
}
