#include "collector/output/late_rank.h"

#include "collector/base/proc.h"
#include "collector/nccl/communicators.h"
#include "collector/output/identity.h"
#include "collector/state.h"
#include "collector/windows/plans.h"
#include "collector/windows/windows.h"

enum { TITLE_BYTES = 256 };

struct finding {
    long rank, local_rank, world_size;
    const char *source;
};

static const struct finding nothing = {0, IDENTITY_UNKNOWN, IDENTITY_UNKNOWN, NULL};

// One that was not split from another, and has other members.
static const struct record_communicator *root_at(size_t index) {
    const struct communicator *each = communicators_at(index);
    return each && !each->description.parent && each->description.size > 1 ? &each->description
                                                                           : NULL;
}

// The largest is taken to be the whole job, unless the process has two places in those of that
// size: then they are the rows and columns of something larger, or it drives several GPUs.
static struct finding from_communicators(void) {
    struct finding found = nothing;
    for (size_t i = 0, count = communicators_count(); i < count; i++) {
        const struct record_communicator *root = root_at(i);
        if (root && root->size > found.world_size)
            found = (struct finding){root->rank, IDENTITY_UNKNOWN, root->size, "communicator"};
        else if (root && root->size == found.world_size && root->rank != found.rank)
            found.source = NULL;
    }
    return found.source ? found : nothing;
}

// Both servers make the tensor group before the others. 0 until then.
static long tensor_group_size(uint32_t rank) {
    for (size_t i = 0, count = communicators_count(); i < count; i++)
        if (root_at(i) && root_at(i)->rank == rank)
            return root_at(i)->size;
    return 0;
}

// Ranks count through TP first, then PP, then vLLM's DP. SGLang's DP ranks either lie inside its TP
// group or are jobs of their own. A title leaves out each kind that the job does not use.
static struct finding from_title(enum server server, const struct grid_place *place) {
    long inner = place->ranks[AXIS_TP], outer = place->ranks[AXIS_PP];
    if (server == SERVER_VLLM && place->ranks[AXIS_DP]) {
        if (place->known[AXIS_PP])
            return nothing;
        outer = place->ranks[AXIS_DP];
    }
    long size = place->known[AXIS_TP] ? tensor_group_size(place->ranks[AXIS_TP]) : 1;
    if (outer && (!size || outer * size + inner > INT32_MAX))
        return nothing;
    return (struct finding){outer * size + inner, IDENTITY_UNKNOWN, IDENTITY_UNKNOWN, "title"};
}

// A launcher may have started just a server's first process on each host, whose workers then all
// inherit its rank. It is seen not to count them by a communicator with more members than it has.
static bool launcher_counts_us(const struct finding *launcher, enum server server) {
    if (!launcher->source || launcher->world_size == IDENTITY_UNKNOWN)
        return launcher->source != NULL;
    return from_communicators().world_size <= launcher->world_size &&
           !(server && launcher->world_size == 1);
}

static bool take_rank(struct finding found) {
    if (found.rank == identity.rank && found.source == identity.rank_source &&
        found.world_size == identity.world_size)
        return false;
    bool was_chosen = identity_is_chosen();
    identity.rank = found.rank;
    identity.local_rank = found.local_rank;
    identity.world_size = found.world_size;
    identity.rank_source = found.source;
    if (identity_is_chosen() != was_chosen) {
        plans_choose(!was_chosen);
        windows_choose(!was_chosen);
    }
    return true;
}

static bool take_place(const struct grid_place *titled) {
    bool changed = false;
    for (enum axis axis = 0; axis < AXES; axis++) {
        const struct grid_place *from =
            state.settings.place.known[axis] ? &state.settings.place : titled;
        long rank = from->known[axis] ? (long)from->ranks[axis] : IDENTITY_UNKNOWN;
        changed |= atomic_exchange(&identity.place[axis], rank) != rank;
    }
    return changed;
}

bool late_rank_learn(bool thoroughly) {
    static struct finding launcher;
    static bool begun;
    static size_t seen;
    static enum server server;
    static struct grid_place titled;
    if (!begun)
        launcher = (struct finding){identity.rank, identity.local_rank, identity.world_size,
                                    identity.rank_source};
    begun = true;
    if (!thoroughly && communicators_count() == seen)
        return false;
    seen = communicators_count();
    char title[TITLE_BYTES];
    struct grid_place place;
    enum server titling = proc_read("/proc/thread-self/cmdline", title, sizeof title)
                              ? place_read_title(title, &place)
                              : SERVER_NONE;
    if (titling) {
        server = titling;
        titled = place;
    }
    bool moved = take_place(&titled);
    return take_rank(launcher_counts_us(&launcher, server) ? launcher
                     : server                              ? from_title(server, &titled)
                                                           : from_communicators()) ||
           moved;
}
