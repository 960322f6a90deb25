// What gives one process's events their meaning: facts, names, devices, windows and running
// totals. A source adds catalog records in any order, any number of times. One thread a catalog.
#ifndef GPUSHIM_MODEL_CATALOG_H
#define GPUSHIM_MODEL_CATALOG_H

#include "trace/common/settings.h"
#include "trace/model/frame_table.h"
#include "trace/model/skew.h"
#include "trace/model/windows.h"

struct catalog {
    struct dictionary strings; // owns the texts below
    struct dictionary meta_keys;
    LIST(struct text) meta_values;
    struct idmap thread_ids;
    LIST(struct text) thread_names;
    LIST(struct record_device) devices;
    struct dictionary notice_texts;
    LIST(struct record_notice) notices;
    struct idmap peak_devices;
    LIST(struct record_peak) peaks;
    struct idmap tensor_peak_devices;
    LIST(struct record_tensor_peak) tensor_peaks;
    struct idmap failure_numbers;
    LIST(struct record_failure) failures;
    struct idmap communicator_numbers;
    LIST(struct record_communicator) communicators;

    struct dictionary names;
    struct idmap name_ids;
    LIST(uint32_t) name_indexes; // into `names`, for each of `name_ids`
    LIST(uint32_t) by_low_id;    // the same plus 1, or 0: a short way for the usual ids

    struct windows windows;
    struct frame_table frames;

    uint64_t losses[LOSS_CAUSE_LIMIT + 1]; // the last is for causes that this version lacks
    struct record_clock clock;             // the earliest; wall_ns is 0 if there is none
    struct skew skew;                      // of its host, once the run is on one clock
    struct maybe start_ns;                 // when CUDA started
    struct settings settings;              // as the process had them
};

// Takes a struct record_* of any catalog kind.
void catalog_add(struct catalog *catalog, enum record_kind kind, const void *record);
void catalog_finish(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

// Texts are terminated. Those that the trace lacks have no data.
struct text catalog_meta(const struct catalog *catalog, const char *key);
struct text catalog_thread_name(const struct catalog *catalog, uint32_t thread);

// The index in `names` for a NAME field. An id with no definition gets a name that says so.
size_t catalog_find_name(struct catalog *catalog, uint64_t id);

// The same, at the speed for every row.
static inline size_t catalog_name_index(struct catalog *catalog, uint64_t id) {
    if (id < catalog->by_low_id.capacity && catalog->by_low_id.items[id])
        return catalog->by_low_id.items[id] - 1;
    return catalog_find_name(catalog, id);
}

struct text catalog_name(struct catalog *catalog, uint64_t id);

// NULL if there is none.
const struct record_device *catalog_device(const struct catalog *catalog, unsigned ordinal);
const struct record_communicator *catalog_communicator(const struct catalog *catalog,
                                                       uint64_t number);
const struct record_peak *catalog_peak(const struct catalog *catalog, unsigned device);
const struct record_tensor_peak *catalog_tensor_peak(const struct catalog *catalog,
                                                     unsigned device);

// Records lost, over all causes that lose records.
uint64_t catalog_lost(const struct catalog *catalog);

// The Unix time of a moment on the trace clock, or the moment itself if the two were never tied;
// less the skew.
uint64_t catalog_wall_ns(const struct catalog *catalog, uint64_t time_ns);

#endif
