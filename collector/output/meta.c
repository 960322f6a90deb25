#include "collector/output/meta.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "collector/base/proc.h"
#include "collector/cuda/driver.h"
#include "collector/cupti/library.h"
#include "collector/output/identity.h"
#include "collector/state.h"
#include "trace/common/scan.h"
#include "trace/common/secrets.h"
#include "trace/common/version.h"

enum { COMMAND_BYTES = 8192, GIVEN_BYTES = 24576 };

// A variable's name and its value, each ended by NUL, for each setting that was given. A masked
// copy, because a job that sets its title writes over its environment.
static char given[GIVEN_BYTES];
static size_t given_size;

void meta_prepare(char *const *environment) {
    size_t count;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; i < count; i++) {
        const char *name = table[i].variable, *value = settings_lookup(environment, name);
        if (!value || given_size + strlen(name) + 1 + SECRETS_ROOM(strlen(value)) > sizeof given)
            continue;
        given_size = (size_t)(stpcpy(given + given_size, name) + 1 - given);
        given_size +=
            secrets_mask(value, strlen(value), given + given_size, sizeof given - given_size) + 1;
    }
}

static void add_bytes(struct chunk_builder *catalog, const char *key, struct text value) {
    struct record_meta meta = {{key, (uint32_t)strlen(key)}, value};
    chunk_builder_add(catalog, RECORD_META, &meta);
}

static void add_text(struct chunk_builder *catalog, const char *key, const char *value) {
    add_bytes(catalog, key, (struct text){value, (uint32_t)strlen(value)});
}

static void add_number(struct chunk_builder *catalog, const char *key, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    if (value != IDENTITY_UNKNOWN)
        add_text(catalog, key, text);
}

// A word that was cut is dropped: it may have lost what marks it as a secret.
static size_t read_command(char *out, size_t capacity) {
    static char raw[COMMAND_BYTES];
    size_t size = proc_read("/proc/thread-self/cmdline", raw, sizeof raw);
    bool is_cut = size == sizeof raw - 1;
    while (is_cut && size && raw[size - 1] && !scan_is_space(raw[size - 1]))
        size--;
    while (size && !raw[size - 1])
        size--;
    raw[size] = '\0';
    return secrets_mask(raw, size, out, capacity);
}

static void add_identity(struct chunk_builder *catalog) {
    static char command[COMMAND_BYTES];
    static size_t command_size;
    if (!command_size)
        command_size = read_command(command, sizeof command);
    char process_id[2 * PROCESS_ID_BYTES + 1];
    for (size_t i = 0; i < PROCESS_ID_BYTES; i++)
        snprintf(process_id + 2 * i, 3, "%02x", identity.process_id[i]);
    add_text(catalog, "run", identity.run);
    add_text(catalog, "host", identity.host);
    add_number(catalog, "pid", identity.pid);
    add_text(catalog, "process_id", process_id);
    add_bytes(catalog, "command", (struct text){command, (uint32_t)command_size});
}

static void add_settings(struct chunk_builder *catalog) {
    static const char *const step_sources[] = {
        [STEP_ON_AUTO] = "auto",          [STEP_ON_NVTX] = "nvtx", [STEP_ON_KERNEL] = "kernel",
        [STEP_ON_GRAPH] = "graph",        [STEP_ON_SYNC] = "sync", [STEP_ON_API] = "api",
        [STEP_ON_OPTIMIZER] = "optimizer"};
    add_text(catalog, "step_source", step_sources[state.settings.step_on]);
    for (const char *name = given; name < given + given_size;) {
        const char *value = name + strlen(name) + 1;
        char key[64];
        snprintf(key, sizeof key, "setting.%.50s", name);
        add_text(catalog, key, value);
        name = value + strlen(value) + 1;
    }
}

// An empty value takes back what an earlier record may have said.
static void add_rank_key(struct chunk_builder *catalog, const char *key, long value, bool anew) {
    if (anew && value == IDENTITY_UNKNOWN)
        add_text(catalog, key, "");
    add_number(catalog, key, value);
}

void meta_add_rank(struct chunk_builder *catalog, bool anew) {
    static const char *const captures[] = {[CAPTURE_AUTO] = "auto",
                                           [CAPTURE_ALL] = "all",
                                           [CAPTURE_PROFILER_API] = "profiler-api",
                                           [CAPTURE_RANGE] = "range",
                                           [CAPTURE_WATCH] = "watch",
                                           [CAPTURE_OFF] = "off"};
    const char *source = identity.rank_source;
    add_number(catalog, "rank", identity.rank);
    add_text(catalog, "rank_source", source ? source : "none");
    add_rank_key(catalog, "local_rank", identity.local_rank, anew);
    add_rank_key(catalog, "world_size", identity.world_size, anew);
    for (enum axis axis = 0; axis < AXES; axis++)
        add_number(catalog, place_keys[axis], identity.place[axis]);
    add_text(catalog, "capture",
             captures[identity_is_chosen() ? state.settings.capture : CAPTURE_WATCH]);
}

void meta_add_header(struct chunk_builder *catalog, uint32_t segment) {
    add_text(catalog, "version", GPUSHIM_VERSION);
    add_number(catalog, "segment", segment);
    add_number(catalog, "start_ns", (int64_t)state.start_ns);
    add_number(catalog, "driver_version", driver.version);
    if (state.embedded)
        add_number(catalog, "embedded", 1);
    add_identity(catalog);
    meta_add_rank(catalog, false);
    add_settings(catalog);
}

bool meta_add_cupti(struct chunk_builder *catalog) {
    if (!atomic_load(&cupti.loaded))
        return false;
    add_number(catalog, "cupti_version", cupti.version);
    add_text(catalog, "cupti_path", cupti.path);
    return true;
}
