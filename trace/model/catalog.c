#include "trace/model/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LOW_IDS = 1 << 16 };

static void add_meta(struct catalog *catalog, const struct record_meta *meta) {
    size_t index = dictionary_add(&catalog->meta_keys, meta->key);
    LIST_RESERVE(catalog->meta_values, index + 1);
    catalog->meta_values.items[index] = dictionary_keep(&catalog->strings, meta->value);
}

static void add_thread(struct catalog *catalog, const struct record_thread *thread) {
    size_t index = idmap_add(&catalog->thread_ids, thread->thread);
    LIST_RESERVE(catalog->thread_names, index + 1);
    catalog->thread_names.items[index] = dictionary_keep(&catalog->strings, thread->name);
}

static size_t define_name(struct catalog *catalog, uint64_t id, struct text text) {
    size_t index = idmap_add(&catalog->name_ids, id);
    LIST_RESERVE(catalog->name_indexes, index + 1);
    uint32_t name = catalog->name_indexes.items[index] =
        (uint32_t)dictionary_add(&catalog->names, text);
    if (id < LOW_IDS) {
        LIST_RESERVE(catalog->by_low_id, id + 1);
        catalog->by_low_id.items[id] = name + 1;
    }
    return name;
}

static void add_device(struct catalog *catalog, const struct record_device *device) {
    if (device->ordinal >= DEVICE_ALL)
        return;
    size_t at = 0;
    while (at < catalog->devices.count && catalog->devices.items[at].ordinal != device->ordinal)
        at++;
    struct record_device *kept =
        at < catalog->devices.count ? &catalog->devices.items[at] : LIST_ADD(catalog->devices);
    *kept = *device;
    kept->name = dictionary_keep(&catalog->strings, device->name);
    kept->uuid = dictionary_keep(&catalog->strings, device->uuid);
}

static void add_notice(struct catalog *catalog, const struct record_notice *notice) {
    size_t index = dictionary_add(&catalog->notice_texts, notice->text);
    if (index < catalog->notices.count)
        return;
    struct record_notice *kept = LIST_ADD(catalog->notices);
    *kept = *notice;
    kept->text = catalog->notice_texts.texts.items[index];
}

static void add_peak(struct catalog *catalog, const struct record_peak *peak) {
    size_t index = idmap_add(&catalog->peak_devices, peak->device);
    if (index == catalog->peaks.count)
        *LIST_ADD(catalog->peaks) = *peak;
    else if (peak->bytes > catalog->peaks.items[index].bytes)
        catalog->peaks.items[index] = *peak;
}

static void add_tensor_peak(struct catalog *catalog, const struct record_tensor_peak *peak) {
    size_t index = idmap_add(&catalog->tensor_peak_devices, peak->device);
    if (index == catalog->tensor_peaks.count)
        *LIST_ADD(catalog->tensor_peaks) = *peak;
    struct record_tensor_peak *kept = &catalog->tensor_peaks.items[index];
    if (peak->allocated_bytes > kept->allocated_bytes) {
        kept->allocated_bytes = peak->allocated_bytes;
        kept->time_ns = peak->time_ns;
    }
    if (peak->reserved_bytes > kept->reserved_bytes) {
        kept->reserved_bytes = peak->reserved_bytes;
        kept->reserved_ns = peak->reserved_ns;
    }
}

static void add_failure(struct catalog *catalog, const struct record_failure *failure) {
    size_t index = idmap_add(&catalog->failure_numbers, failure->number);
    if (index == catalog->failures.count)
        *LIST_ADD(catalog->failures) = *failure;
    else
        catalog->failures.items[index] = *failure;
}

static void add_communicator(struct catalog *catalog, const struct record_communicator *given) {
    size_t index = idmap_add(&catalog->communicator_numbers, given->number);
    struct record_communicator *kept = index < catalog->communicators.count
                                           ? &catalog->communicators.items[index]
                                           : LIST_ADD(catalog->communicators);
    *kept = *given;
    kept->label = dictionary_keep(&catalog->strings, given->label);
    kept->members = dictionary_keep(&catalog->strings, given->members);
}

static void add_loss(struct catalog *catalog, const struct record_loss *loss) {
    uint64_t *count = &catalog->losses[lesser(loss->cause, LOSS_CAUSE_LIMIT)];
    *count = greater(*count, loss->count);
}

// Only the earliest is used, so that a wall clock stepped during the job changes nothing.
static void add_clock(struct catalog *catalog, const struct record_clock *clock) {
    if (!catalog->clock.wall_ns || clock->time_ns < catalog->clock.time_ns)
        catalog->clock = *clock;
}

void catalog_add(struct catalog *catalog, enum record_kind kind, const void *record) {
    const struct record_name *name = record;
    switch (kind) {
    case RECORD_META:
        add_meta(catalog, record);
        break;
    case RECORD_NAME:
        define_name(catalog, name->id, name->text);
        break;
    case RECORD_DEVICE:
        add_device(catalog, record);
        break;
    case RECORD_CLOCK:
        add_clock(catalog, record);
        break;
    case RECORD_WINDOW:
        windows_add(&catalog->windows, record);
        break;
    case RECORD_GAP:
        windows_add_gap(&catalog->windows, record);
        break;
    case RECORD_NOTICE:
        add_notice(catalog, record);
        break;
    case RECORD_LOSS:
        add_loss(catalog, record);
        break;
    case RECORD_PEAK:
        add_peak(catalog, record);
        break;
    case RECORD_TENSOR_PEAK:
        add_tensor_peak(catalog, record);
        break;
    case RECORD_FAILURE:
        add_failure(catalog, record);
        break;
    case RECORD_COMMUNICATOR:
        add_communicator(catalog, record);
        break;
    case RECORD_FRAME:
        frame_table_add_frame(&catalog->frames, record);
        break;
    case RECORD_OBJECT:
        frame_table_add_object(&catalog->frames, record);
        break;
    case RECORD_THREAD:
        add_thread(catalog, record);
        break;
    default:
        break;
    }
}

// The shim complained when it read the settings, and its notice is in the trace.
static void ignore_complaint(void *context, bool fatal, const char *message) {
    (void)context, (void)fatal, (void)message;
}

static void load_settings(struct catalog *catalog) {
    size_t count, used = 0;
    const struct setting *table = settings_table(&count);
    char **environment = heap_zeroed(count + 1, sizeof *environment);
    for (size_t i = 0; i < count; i++) {
        char key[128];
        snprintf(key, sizeof key, "setting.%s", table[i].variable);
        struct text value = catalog_meta(catalog, key);
        if (value.data)
            environment[used++] = heap_printf("%s=%s", table[i].variable, value.data);
    }
    settings_load(&catalog->settings, environment, ignore_complaint, NULL);
    while (used)
        free(environment[--used]);
    free(environment);
}

void catalog_finish(struct catalog *catalog) {
    catalog->start_ns = text_number(catalog_meta(catalog, "start_ns"));
    load_settings(catalog);
    windows_finish(&catalog->windows, catalog->settings.record);
}

void catalog_free(struct catalog *catalog) {
    dictionary_free(&catalog->strings);
    dictionary_free(&catalog->meta_keys);
    dictionary_free(&catalog->notice_texts);
    dictionary_free(&catalog->names);
    idmap_free(&catalog->thread_ids);
    idmap_free(&catalog->peak_devices);
    idmap_free(&catalog->tensor_peak_devices);
    idmap_free(&catalog->failure_numbers);
    idmap_free(&catalog->communicator_numbers);
    idmap_free(&catalog->name_ids);
    free(catalog->meta_values.items);
    free(catalog->thread_names.items);
    free(catalog->devices.items);
    free(catalog->notices.items);
    free(catalog->peaks.items);
    free(catalog->tensor_peaks.items);
    free(catalog->failures.items);
    free(catalog->communicators.items);
    free(catalog->name_indexes.items);
    free(catalog->by_low_id.items);
    windows_free(&catalog->windows);
    frame_table_free(&catalog->frames);
}

struct text catalog_meta(const struct catalog *catalog, const char *key) {
    size_t index = dictionary_find(&catalog->meta_keys, text_of(key));
    return index == IDMAP_ABSENT ? text_of(NULL) : catalog->meta_values.items[index];
}

struct text catalog_thread_name(const struct catalog *catalog, uint32_t thread) {
    size_t index = idmap_find(&catalog->thread_ids, thread);
    return index == IDMAP_ABSENT ? text_of(NULL) : catalog->thread_names.items[index];
}

size_t catalog_find_name(struct catalog *catalog, uint64_t id) {
    size_t index = idmap_find(&catalog->name_ids, id);
    if (index != IDMAP_ABSENT)
        return catalog->name_indexes.items[index];
    char name[48] = "(unnamed)";
    if (id)
        snprintf(name, sizeof name, "(lost name %" PRIu64 ")", id);
    return define_name(catalog, id, text_of(name));
}

struct text catalog_name(struct catalog *catalog, uint64_t id) {
    size_t index = catalog_name_index(catalog, id);
    return catalog->names.texts.items[index];
}

const struct record_device *catalog_device(const struct catalog *catalog, unsigned ordinal) {
    for (size_t i = 0; i < catalog->devices.count; i++)
        if (catalog->devices.items[i].ordinal == ordinal)
            return &catalog->devices.items[i];
    return NULL;
}

const struct record_communicator *catalog_communicator(const struct catalog *catalog,
                                                       uint64_t number) {
    size_t index = idmap_find(&catalog->communicator_numbers, number);
    return index == IDMAP_ABSENT ? NULL : &catalog->communicators.items[index];
}

const struct record_peak *catalog_peak(const struct catalog *catalog, unsigned device) {
    size_t index = idmap_find(&catalog->peak_devices, device);
    return index == IDMAP_ABSENT ? NULL : &catalog->peaks.items[index];
}

const struct record_tensor_peak *catalog_tensor_peak(const struct catalog *catalog,
                                                     unsigned device) {
    size_t index = idmap_find(&catalog->tensor_peak_devices, device);
    return index == IDMAP_ABSENT ? NULL : &catalog->tensor_peaks.items[index];
}

uint64_t catalog_lost(const struct catalog *catalog) {
    uint64_t lost = 0;
    for (unsigned cause = 0; cause <= LOSS_CAUSE_LIMIT; cause++)
        if (cause < LOSS_NAMES || cause > LOSS_HOST_TENSORS)
            capped_add(&lost, catalog->losses[cause]);
    return lost;
}

uint64_t catalog_wall_ns(const struct catalog *catalog, uint64_t time_ns) {
    const struct record_clock *clock = &catalog->clock;
    if (clock->wall_ns)
        time_ns = floored_difference(capped_sum(time_ns, clock->wall_ns), clock->time_ns);
    bool is_skewed = catalog->skew.offset_ns != 0 || catalog->skew.drift != 0;
    return is_skewed ? skew_removed(&catalog->skew, time_ns) : time_ns;
}
