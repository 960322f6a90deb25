// Verbs that use NCCL, which is loaded by dlopen and dlsym. Each acts on the communicator that was
// made or chosen last. A COUNT is of float32 unless `nccl-type` says otherwise.
#include "tests/scenarios/script/script.h"

#include <dlfcn.h>

#include "tests/sim/nccl/nccl.h"

enum { COMMUNICATORS_LIMIT = 64, HALF_BYTES = 64 << 20, POLL_US = 500 };

#define MEMBER(name, ...) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
static struct { NCCL_FUNCTIONS(MEMBER) } nccl;

static ncclComm_t communicators[COMMUNICATORS_LIMIT], current;
static size_t count;
static ncclDataType_t type = ncclFloat32;
static ncclResult_t expected;
static ncclConfig_t config;
static char *from, *to;

#define NCCL(call) EXPECT_RESULT(nccl.call, expected)
#define INTEGER(s, index) ((int)strtol((s)->words[index], NULL, 0))

static void load(void) {
    if (from)
        return;
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    EXPECT(library);
#define FIND(name, ...) nccl.name = dlsym(library, #name);
    NCCL_FUNCTIONS(FIND)
    own_stream();
    CHECK(cuMemAlloc((CUdeviceptr *)&from, 2 * (size_t)HALF_BYTES));
    to = from + HALF_BYTES;
}

static ncclConfig_t *given_config(void) {
    return config.size ? &config : NULL;
}

// Waits until the newest one is ready, and chooses it.
static void made(ncclResult_t result) {
    EXPECT(count < COMMUNICATORS_LIMIT - 1);
    ncclComm_t volatile *fresh = &communicators[count++];
    while (result == ncclInProgress && usleep(POLL_US) == 0)
        if (*fresh)
            NCCL(ncclCommGetAsyncError(*fresh, &result));
    EXPECT_RESULT(result, ncclSuccess);
    current = *fresh;
}

// Rank 0 leaves the id in a file of that name, which it removes once all have joined.
static ncclUniqueId share_id(const char *path, int rank) {
    ncclUniqueId id;
    if (rank == 0)
        NCCL(ncclGetUniqueId(&id));
    for (bool done = false; !done; usleep(POLL_US)) {
        FILE *file = fopen(path, rank ? "r" : "w");
        EXPECT(file || rank);
        if (!file)
            continue;
        done = (rank ? fread(&id, sizeof id, 1, file) : fwrite(&id, sizeof id, 1, file)) == 1;
        fclose(file);
    }
    return id;
}

static void join_by(const struct statement *s, bool scalable) {
    load();
    int size = INTEGER(s, 1), rank = INTEGER(s, 2);
    ncclUniqueId id = share_id(s->words[0], rank);
    ncclComm_t *fresh = &communicators[count];
    made(scalable      ? nccl.ncclCommInitRankScalable(fresh, size, rank, 1, &id, given_config())
         : config.size ? nccl.ncclCommInitRankConfig(fresh, size, id, rank, &config)
                       : nccl.ncclCommInitRank(fresh, size, id, rank));
    if (rank == 0)
        unlink(s->words[0]);
}

static void join(const struct statement *s) {
    join_by(s, false);
}

static void join_scalable(const struct statement *s) {
    join_by(s, true);
}

static void join_all(const struct statement *s) {
    load();
    NCCL(ncclCommInitAll(&communicators[count], INTEGER(s, 0), NULL));
    current = communicators[count];
    count += number(s, 0);
}

static void configure(const struct statement *s) {
    const int unset = INT32_MIN;
    config = (ncclConfig_t){sizeof config, 0xcafebeef, 22700, INTEGER(s, 1), unset,      unset,
                            unset,         NULL,       unset, unset,         s->words[0]};
}

static void split(const struct statement *s) {
    made(nccl.ncclCommSplit(current, INTEGER(s, 0), INTEGER(s, 1), &communicators[count],
                            given_config()));
}

static void shrink(const struct statement *s) {
    made(nccl.ncclCommShrink(current, &(int){INTEGER(s, 0)}, 1, &communicators[count],
                             given_config(), 0));
}

static void use(const struct statement *s) {
    current = communicators[number(s, 0) % COMMUNICATORS_LIMIT];
}

static void choose_type(const struct statement *s) {
    type = (ncclDataType_t)number(s, 0);
}

static void refused(const struct statement *s) {
    expected = ncclInvalidArgument;
    script_run(s->block);
    expected = ncclSuccess;
}

static void group(const struct statement *s) {
    NCCL(ncclGroupStart());
    script_run(s->block);
    NCCL(ncclGroupEnd());
}

#define VERB(name, call)                          \
    static void name(const struct statement *s) { \
        (void)s;                                  \
        NCCL(call);                               \
    }
#define DATA number(s, 0), type
#define HERE current, own_stream()
VERB(all_reduce, ncclAllReduce(from, to, DATA, ncclSum, HERE))
VERB(in_place, ncclAllReduce(to, to, DATA, ncclSum, HERE))
VERB(all_gather, ncclAllGather(from, to, DATA, HERE))
VERB(reduce_scatter, ncclReduceScatter(from, to, DATA, ncclSum, HERE))
VERB(all_to_all, ncclAlltoAll(from, to, DATA, HERE))
VERB(broadcast, ncclBroadcast(from, to, DATA, INTEGER(s, 1), HERE))
VERB(bcast, ncclBcast(to, DATA, INTEGER(s, 1), HERE))
VERB(reduce, ncclReduce(from, to, DATA, ncclSum, INTEGER(s, 1), HERE))
VERB(reduce_configured, ncclReduceConfig(from, to, DATA, ncclSum, INTEGER(s, 1), HERE,
                                         &(ncclCollConfig_t){sizeof(ncclCollConfig_t)}))
VERB(gather, ncclGather(from, to, DATA, INTEGER(s, 1), HERE))
VERB(scatter, ncclScatter(from, to, DATA, INTEGER(s, 1), HERE))
VERB(send_to, ncclSend(from, DATA, INTEGER(s, 1), HERE))
VERB(receive, ncclRecv(to, DATA, INTEGER(s, 1), HERE))
VERB(destroy, ncclCommDestroy(current))
VERB(abort_it, ncclCommAbort(current))

const struct verb nccl_verbs[] = {
    {"nccl-join", "FILE SIZE RANK", join},
    {"nccl-join-scalable", "FILE SIZE RANK", join_scalable},
    {"nccl-join-all", "DEVICES", join_all},
    {"nccl-config", "NAME BLOCKING", configure},
    {"nccl-split", "COLOUR KEY", split},
    {"nccl-shrink", "EXCLUDED", shrink},
    {"nccl-use", "INDEX", use},
    {"nccl-type", "NUMBER", choose_type},
    {"nccl-refused", "[...]", refused},
    {"nccl-destroy", "", destroy},
    {"nccl-abort", "", abort_it},
    {"group", "[...]", group},
    {"all-reduce", "COUNT", all_reduce},
    {"all-reduce-in-place", "COUNT", in_place},
    {"all-gather", "COUNT", all_gather},
    {"reduce-scatter", "COUNT", reduce_scatter},
    {"all-to-all", "COUNT", all_to_all},
    {"broadcast", "COUNT ROOT", broadcast},
    {"bcast", "COUNT ROOT", bcast},
    {"reduce", "COUNT ROOT", reduce},
    {"reduce-configured", "COUNT ROOT", reduce_configured},
    {"gather", "COUNT ROOT", gather},
    {"scatter", "COUNT ROOT", scatter},
    {"send", "COUNT PEER", send_to},
    {"receive", "COUNT PEER", receive},
    {0},
};
