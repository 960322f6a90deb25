#include "collector/output/identity.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/output/run_id.h"
#include "collector/state.h"

// Strongest first: torchrun often runs under mpirun or srun, and inherits their variables.
static const struct launcher {
    const char *rank, *local_rank, *world_size, *local_size;
} launchers[] = {
    {"RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"},
};

struct identity identity;

static long read_number(char *const *environment, const char *name) {
    const char *text = settings_lookup(environment, name);
    if (!text)
        return IDENTITY_UNKNOWN;
    char *end;
    long number = strtol(text, &end, 10);
    return end == text || *end || number < 0 || number > INT32_MAX ? IDENTITY_UNKNOWN : number;
}

static void read_host(void) {
    if (gethostname(identity.host, sizeof identity.host - 1) != 0 || !identity.host[0])
        strcpy(identity.host, "unknown");
    for (char *letter = identity.host; *letter; letter++)
        if (!(isascii(*letter) && isalnum(*letter)) && *letter != '-' && *letter != '.')
            *letter = '_';
}

void identity_read(char *const *environment) {
    identity.pid = getpid();
    identity.local_rank = identity.world_size = IDENTITY_UNKNOWN;
    for (enum axis axis = 0; axis < AXES; axis++)
        identity.place[axis] = IDENTITY_UNKNOWN;
    read_host();
    bool on_one_host = false;
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers && !identity.rank_source; i++) {
        const struct launcher *launcher = &launchers[i];
        long rank = read_number(environment, launcher->rank);
        if (rank == IDENTITY_UNKNOWN)
            continue;
        identity.rank = rank;
        identity.rank_source = launcher->rank;
        identity.local_rank = read_number(environment, launcher->local_rank);
        identity.world_size = read_number(environment, launcher->world_size);
        long local_size = read_number(environment, launcher->local_size);
        on_one_host =
            identity.world_size == 1 || (local_size > 0 && local_size == identity.world_size);
    }
    run_id_read(environment, on_one_host);
}

bool identity_is_first_on_host(void) {
    return (identity.local_rank == IDENTITY_UNKNOWN ? identity.rank : identity.local_rank) == 0;
}

bool identity_is_chosen(void) {
    switch (state.settings.rank_choice) {
    case RANKS_LOCAL0:
        return identity_is_first_on_host();
    case RANKS_LISTED:
        return spans_contain(&state.settings.ranks, (uint64_t)identity.rank);
    default:
        return true;
    }
}

void identity_complete(void) {
    if (getrandom(identity.process_id, PROCESS_ID_BYTES, GRND_NONBLOCK) != PROCESS_ID_BYTES) {
        uint64_t parts[] = {clock_read_ns(CLOCK_REALTIME),
                            clock_now_ns() << 22 | (uint64_t)identity.pid};
        memcpy(identity.process_id, parts, PROCESS_ID_BYTES);
    }
    if (state.settings.run_id[0])
        memcpy(identity.run, state.settings.run_id, sizeof identity.run);
    else
        run_id_make(identity.run, sizeof identity.run);
}
