// Writes the traces of an invented job of many ranks, one of which has slower kernels.
//
//   cluster FOLDER RANKS EVENTS PLANTED
//
// Hosts have eight ranks, and clocks of their own. After each layer a host's ranks all-reduce;
// after each step, so do the ranks of one place on all hosts. Each rank gets at least EVENTS
// events. At the end the planted rank stops, and the others hang. It prints, as JSON, what there is
// to find.
#include "tests/bench/invent.h"
#include "trace/common/step_event.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ON_A_HOST = 8, STEPS_LEAST = 6, MOST_LAYERS = 24, LAYER_KERNELS = 24, KERNEL_NAMES = 60 };
enum { LAYER_EVENTS = 2 * LAYER_KERNELS + 3, KERNEL_NS = 40000, SLOWER_PERCENT = 125 };
enum { NAME_LAUNCH = KERNEL_NAMES + 1, NAME_ALL_REDUCE, NAME_TYPE };
enum { OF_HOST = 1, OF_PLACE = 2, LAYER_TRANSFER_NS = 90000, STEP_TRANSFER_NS = 2000000 };

#define START_NS UINT64_C(5000000000000)
#define HANG_NS UINT64_C(60000000000)
#define WALL_NS UINT64_C(1700000000000000000)

static struct {
    uint64_t ranks, hosts, planted, steps, layers;
    uint64_t *layer_ends_ns, *step_ends_ns; // true times: by host or by place, then by turn
} job;

// The rank that is being written.
static struct { uint64_t number, host, place, correlation, sequences[OF_PLACE + 1]; } rank;

static uint64_t scatter(uint64_t a, uint64_t b) {
    uint64_t mixed = (a * UINT64_C(0x9e3779b97f4a7c15) ^ b) * UINT64_C(0xbf58476d1ce4e5b9);
    return (mixed ^ mixed >> 32) * UINT64_C(0x94d049bb133111eb) >> 32;
}

static uint64_t kernel_ns(uint64_t of_rank, uint64_t turn, uint64_t index) {
    uint64_t usual_ns = KERNEL_NS / 2 + scatter(index, 1) % KERNEL_NS;
    usual_ns += scatter(of_rank + 2, turn * LAYER_KERNELS + index) % (usual_ns / 16);
    return of_rank == job.planted ? usual_ns * SLOWER_PERCENT / 100 : usual_ns;
}

static uint64_t *layer_end_ns(uint64_t host, uint64_t turn) {
    return &job.layer_ends_ns[host * job.steps * job.layers + turn];
}

static uint64_t step_start_ns(uint64_t place, uint64_t step) {
    return step ? job.step_ends_ns[place * job.steps + step - 1] : 1000000;
}

static uint64_t layer_start_ns(uint64_t of_rank, uint64_t turn) {
    return turn % job.layers ? *layer_end_ns(of_rank / ON_A_HOST, turn - 1)
                             : step_start_ns(of_rank % ON_A_HOST, turn / job.layers);
}

static void raise_to(uint64_t *time_ns, uint64_t least_ns) {
    *time_ns = *time_ns > least_ns ? *time_ns : least_ns;
}

static void plan(void) {
    job.layer_ends_ns = calloc(job.hosts * job.steps * job.layers, sizeof(uint64_t));
    job.step_ends_ns = calloc(ON_A_HOST * job.steps, sizeof(uint64_t));
    if (!job.layer_ends_ns || !job.step_ends_ns)
        errx(1, "out of memory");
    for (uint64_t turn = 0; turn < job.steps * job.layers; turn++) {
        for (uint64_t each = 0; each < job.ranks; each++) {
            uint64_t ready_ns = layer_start_ns(each, turn);
            for (uint64_t i = 0; i < LAYER_KERNELS; i++)
                ready_ns += kernel_ns(each, turn, i);
            raise_to(layer_end_ns(each / ON_A_HOST, turn), ready_ns + LAYER_TRANSFER_NS);
        }
        for (uint64_t each = 0; each < job.ranks && (turn + 1) % job.layers == 0; each++)
            raise_to(&job.step_ends_ns[each % ON_A_HOST * job.steps + turn / job.layers],
                     *layer_end_ns(each / ON_A_HOST, turn) + STEP_TRANSFER_NS);
    }
}

// Up to 20 ms and 50 parts in a million; the first host's clock is right.
static uint64_t offset_ns(uint64_t host) {
    return host ? scatter(host, 7) % 20000000 : 0;
}

static uint64_t on_own_clock(uint64_t true_ns) {
    return START_NS + true_ns + true_ns * (rank.host ? scatter(rank.host, 8) % 50 : 0) / 1000000;
}

static struct text text_of(const char *string) {
    return (struct text){string, (uint32_t)strlen(string)};
}

static void add_meta(const char *key, const char *lead, uint64_t number) {
    char value[64];
    snprintf(value, sizeof value, "%s%" PRIu64, lead, number);
    native_form.add(RECORD_META, &(struct record_meta){text_of(key), text_of(value)});
}

static void add_name(uint32_t id, const char *name) {
    native_form.add(RECORD_NAME, &(struct record_name){id, text_of(name)});
}

static void add_communicator(uint32_t number, uint64_t which, uint64_t place, uint64_t size) {
    native_form.add(RECORD_COMMUNICATOR,
                    &(struct record_communicator){.number = number,
                                                  .identity = which << 8 | number,
                                                  .rank = (uint32_t)place,
                                                  .size = (uint32_t)size,
                                                  .device = (uint16_t)rank.place});
}

static void add_catalog(void) {
    add_meta("run", "cluster", job.ranks);
    add_meta("rank", "", rank.number);
    add_meta("world_size", "", job.ranks);
    add_meta("host", "node", rank.host);
    add_meta("pid", "", PROCESS + rank.place);
    add_meta("start_ns", "", START_NS);
    native_form.add(RECORD_CLOCK, &(struct record_clock){START_NS, WALL_NS + offset_ns(rank.host)});
    native_form.add(RECORD_DEVICE, &(struct record_device){.ordinal = (uint32_t)rank.place,
                                                           .name = text_of("Invented GPU")});
    uint64_t end_ns = on_own_clock(step_start_ns(rank.place, job.steps));
    native_form.add(RECORD_WINDOW, &(struct record_window){START_NS, end_ns, .cause = WINDOW_ALL});
    for (uint32_t id = 1; id <= KERNEL_NAMES; id++) {
        char name[64];
        snprintf(name, sizeof name, "invented_elementwise_kernel_%" PRIu32, id);
        add_name(id, name);
    }
    add_name(NAME_LAUNCH, "cuLaunchKernel");
    add_name(NAME_ALL_REDUCE, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL");
    add_name(NAME_TYPE, "bfloat16");
    uint64_t from_here = job.ranks - rank.host * ON_A_HOST;
    add_communicator(OF_HOST, rank.host, rank.place, from_here < ON_A_HOST ? from_here : ON_A_HOST);
    add_communicator(OF_PLACE, rank.place, rank.host,
                     (job.ranks - rank.place + ON_A_HOST - 1) / ON_A_HOST);
}

// The host is just ahead of its GPU.
static void add_launch(uint32_t name, uint64_t start_ns, uint64_t end_ns) {
    uint64_t own_ns = on_own_clock(start_ns), noise = scatter(rank.number, ++rank.correlation);
    native_form.add(RECORD_CALL, &(struct record_call){.start_ns = own_ns - 9000 - noise % 2000,
                                                       .duration_ns = 3000 + (noise >> 12) % 1500,
                                                       .correlation = rank.correlation,
                                                       .thread = MAIN_THREAD,
                                                       .api = NAME_LAUNCH,
                                                       .name = name,
                                                       .category = CALL_LAUNCH});
    native_form.add(RECORD_KERNEL,
                    &(struct record_kernel){.start_ns = own_ns,
                                            .duration_ns = on_own_clock(end_ns) - own_ns,
                                            .correlation = rank.correlation,
                                            .name = name,
                                            .stream = 7,
                                            .grid_x = name * 4,
                                            .block_x = 256,
                                            .device = (uint16_t)rank.place});
}

static void add_all_reduce(uint32_t communicator, uint64_t start_ns, uint64_t end_ns) {
    native_form.add(RECORD_COLLECTIVE, &(struct record_collective){
                                           .start_ns = on_own_clock(start_ns) - 12000,
                                           .duration_ns = 8000,
                                           .correlation = rank.correlation + 1,
                                           .sequence = ++rank.sequences[communicator],
                                           .bytes = communicator == OF_HOST ? 16 << 20 : 64 << 20,
                                           .communicator = communicator,
                                           .thread = MAIN_THREAD,
                                           .type = NAME_TYPE,
                                           .operation = OPERATION_ALL_REDUCE});
    add_launch(NAME_ALL_REDUCE, start_ns, end_ns - scatter(rank.correlation, rank.number) % 3000);
}

static void add_step(uint64_t step) {
    uint64_t now_ns = 0, end_ns = step_start_ns(rank.place, step + 1);
    for (uint64_t turn = step * job.layers; turn < (step + 1) * job.layers; turn++) {
        now_ns = layer_start_ns(rank.number, turn);
        for (uint64_t i = 0; i < LAYER_KERNELS; i++) {
            uint64_t start_ns = now_ns;
            now_ns += kernel_ns(rank.number, turn, i);
            add_launch(1 + (turn % job.layers * LAYER_KERNELS + i) % KERNEL_NAMES, start_ns,
                       now_ns);
        }
        add_all_reduce(OF_HOST, now_ns, *layer_end_ns(rank.host, turn));
        now_ns = *layer_end_ns(rank.host, turn);
    }
    add_all_reduce(OF_PLACE, now_ns, end_ns);
    uint64_t from_ns = on_own_clock(step_start_ns(rank.place, step));
    native_form.add(RECORD_STEP,
                    &(struct record_step){.start_ns = from_ns - 15000,
                                          .duration_ns = on_own_clock(end_ns) - from_ns,
                                          .number = step,
                                          .launches = job.layers * (LAYER_KERNELS + 1) + 1,
                                          .flags = STEP_TRACED,
                                          .source = SOURCE_OPTIMIZER});
}

enum { DUMPED_THREADS = 8, DUMPED_FRAMES = 30, DUMPED_LAST = 64 };

static void add_dumped_traffic(uint64_t time_ns, uint32_t communicator, uint64_t more) {
    uint64_t count = rank.sequences[communicator] + more;
    native_form.add(RECORD_DUMP_TRAFFIC,
                    &(struct record_dump_traffic){time_ns, 1, communicator, .collectives = count});
    for (uint64_t i = count > DUMPED_LAST ? count - DUMPED_LAST : 0; i < count; i++)
        native_form.add(RECORD_DUMP_COLLECTIVE,
                        &(struct record_dump_collective){time_ns, 1, communicator, i + 1,
                                                         .bytes = 16 << 20,
                                                         .operation = OPERATION_ALL_REDUCE});
}

// The planted rank's host waits for it in the first layer, and the rest wait for that host.
static void add_dump(uint64_t since_ns, uint64_t time_ns) {
    bool stopped = rank.number == job.planted, near = rank.host == job.planted / ON_A_HOST;
    for (uint32_t id = 1; id <= DUMPED_THREADS * DUMPED_FRAMES; id++)
        native_form.add(RECORD_FRAME,
                        &(struct record_frame){id, (id - 1) % DUMPED_FRAMES ? id - 1 : 0,
                                               FRAME_PYTHON, .function = 1, .file = 2, .line = id});
    for (uint32_t i = 0; i < DUMPED_THREADS; i++)
        native_form.add(RECORD_DUMP_THREAD,
                        &(struct record_dump_thread){time_ns, 1, MAIN_THREAD + i,
                                                     .stack = (i + 1) * DUMPED_FRAMES,
                                                     .flags = i ? 0 : THREAD_MAIN});
    for (uint32_t i = 0; i < DUMPED_LAST; i++)
        native_form.add(RECORD_DUMP_CALL,
                        &(struct record_dump_call){since_ns, 1, .api = NAME_LAUNCH,
                                                   .name = 1 + i % KERNEL_NAMES,
                                                   .category = CALL_LAUNCH});
    add_dumped_traffic(time_ns, OF_HOST, near ? !stopped : job.layers);
    add_dumped_traffic(time_ns, OF_PLACE, !near);
    native_form.add(RECORD_DUMP, &(struct record_dump){time_ns, 1, DUMP_QUIET,
                                                       stopped ? DUMP_GPU_IDLE : DUMP_GPU_BUSY,
                                                       .since_ns = since_ns});
}

static uint64_t write_rank(const char *folder, uint64_t number) {
    char path[4096];
    memset(&rank, 0, sizeof rank);
    rank.number = number;
    rank.host = number / ON_A_HOST;
    rank.place = number % ON_A_HOST;
    snprintf(path, sizeof path, "%s/cluster-rank%" PRIu64 ".gpushim", folder, number);
    FILE *file = fopen(path, "wb");
    if (!file)
        err(1, "%s", path);
    native_form.begin(file);
    add_catalog();
    for (uint64_t step = 0; step < job.steps; step++)
        add_step(step);
    uint64_t since_ns = on_own_clock(step_start_ns(rank.place, job.steps));
    add_dump(since_ns, since_ns + HANG_NS);
    uint64_t events = native_form.end(since_ns + HANG_NS);
    if (ferror(file) || fclose(file) != 0)
        err(1, "%s", path);
    return events;
}

int main(int count, char **arguments) {
    if (count != 5 || !(job.ranks = strtoull(arguments[2], NULL, 10)))
        errx(2, "usage: cluster FOLDER RANKS EVENTS PLANTED");
    uint64_t turns = strtoull(arguments[3], NULL, 10) / LAYER_EVENTS + 1, events = 0;
    job.planted = strtoull(arguments[4], NULL, 10);
    job.hosts = (job.ranks + ON_A_HOST - 1) / ON_A_HOST;
    job.layers = turns / STEPS_LEAST < MOST_LAYERS ? turns / STEPS_LEAST + 1 : MOST_LAYERS;
    job.steps = (turns + job.layers - 1) / job.layers;
    raise_to(&job.steps, STEPS_LEAST);
    plan();
    for (uint64_t number = 0; number < job.ranks; number++)
        events += write_rank(arguments[1], number);
    printf("{\"events\": %" PRIu64 ", \"collectives\": %" PRIu64 "}\n", events,
           job.steps * (job.layers + 1));
    return 0;
}
