// Writes the trace of an invented training job, of any length, for measuring how fast it is read.
//
//   invent launches|detailed|kineto RECORDS PATH
//
// A step copies a batch in, runs 24 layers of 16 operators forward and on another thread backward,
// with an all-reduce a layer on a second stream, updates the weights, and waits. Every time jitters
// to the nanosecond, the host has hiccups, and the GPU lags. `launches` has only steps, phases,
// calls and GPU work; the others add modules, operators and tensors. It stops with the step in
// which it reaches RECORDS, and prints what it counted, as JSON.
#include "tests/bench/invent.h"
#include "trace/common/step_event.h"

#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define TEXT(literal) ((struct text){literal, sizeof(literal) - 1})
#define START_NS UINT64_C(5000000000000)
#define WEIGHTS_BYTES (UINT64_C(4) << 30)
#define RESERVED_BYTES (UINT64_C(12) << 30)

enum { LAYERS = 24, OPERATORS = 16, UPDATES = 48, COMPUTE_STREAM = 7, COLLECTIVE_STREAM = 20 };

// torch.profiler's traces have few steps, and HolisticTraceAnalysis slows down with each.
enum { KINETO_BATCHES = 16 };

static const struct {
    const char *name, *kernel; // a kernel's %u makes variants of it
    uint32_t usual_ns;
} families[] = {
    {"addmm", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x%ux64_cublas", 70000},
    {"add",
     "_ZN2at6native29vectorized_elementwise_kernelILi%uENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEE"
     "EviT0_T1_",
     4000},
    {"copy_",
     "_ZN2at6native18elementwise_kernelILi%uELi2EZNS0_22gpu_kernel_impl_nocastIZZZNS0_23direct_cop"
     "y_kernel_cudaERNS_18TensorIteratorBaseEENKUlvE1_clEvENKUlvE5_clEvEUlfE_EEvS4_RKT_EUliE_EEviT"
     "1_",
     7000},
    {"sum",
     "_ZN2at6native13reduce_kernelILi%uELi4ENS0_8ReduceOpIfNS0_14func_wrapper_tIfZNS0_11sum_functo"
     "rIfffEclERNS_14TensorIteratorEEUlffE_EEjfLi4ELi4EEEEEvT1_",
     15000},
};

// One place in the step: what it is called, what it launches, and the tensor that it makes.
struct site {
    uint32_t name, inner_name, inputs;
    struct record_kernel kernel;
    uint64_t bytes;
};

static const struct form *form;
static bool detailed;
static unsigned batches = 1;
static struct site forward[OPERATORS], backward[OPERATORS], update, all_reduce;
static uint32_t layer_names[LAYERS], launch_name, copy_name, sync_name, empty_name;
static uint64_t now_ns = START_NS, compute_free_ns, collective_free_ns;
static uint64_t correlation, sequence, allocated_bytes = WEIGHTS_BYTES, peak_bytes, peak_ns;
static uint32_t thread = MAIN_THREAD, module;
static struct { uint64_t records, steps, kernels, kernel_ns; } made;

static uint64_t below(uint64_t limit) {
    static uint64_t dice = 1;
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    return (dice >> 32) * limit >> 32;
}

static uint64_t about(uint64_t usual_ns, unsigned percent) {
    uint64_t reach_ns = usual_ns * percent / 100;
    return usual_ns - reach_ns + below(reach_ns + 1) + below(reach_ns + 1);
}

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void work_for(uint64_t usual_ns) {
    now_ns += about(usual_ns, 30) + (below(500) ? 0 : below(50000));
}

static void add(enum record_kind kind, const void *record) {
    made.records++;
    form->add(kind, record);
}

__attribute__((format(printf, 1, 2))) static uint32_t name(const char *format, ...) {
    static char *texts[NAMES_LIMIT];
    static uint32_t id;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&texts[++id], format, arguments);
    va_end(arguments);
    if (size < 0)
        errx(1, "out of memory");
    form->add(RECORD_NAME, &(struct record_name){id, {texts[id], (uint32_t)size}});
    return id;
}

static struct site new_site(unsigned number) {
    unsigned family = number % COUNT_OF(families), width = 32 * (unsigned)(1 + below(64));
    return (struct site){
        .name = name("aten::%s_%u", families[family].name, number),
        .inner_name = name("aten::_%s_%u", families[family].name, number),
        .inputs = name("bfloat16[8, 512, %u], bfloat16[%u], -", width, width),
        .kernel = {.name = name(families[family].kernel, 8 * (number + 1)),
                   .duration_ns = about(families[family].usual_ns, 60),
                   .stream = COMPUTE_STREAM,
                   .grid_x = width,
                   .grid_y = 1,
                   .grid_z = 1,
                   .shared_bytes = family ? 0 : 48 << 10,
                   .block_x = (uint16_t)(128 << below(3)),
                   .block_y = 1,
                   .block_z = 1,
                   .registers = (uint16_t)(16 + below(48))},
        .bytes = UINT64_C(8192) * width,
    };
}

static void build_model(void) {
    for (unsigned i = 0; i < OPERATORS; i++) {
        forward[i] = new_site(i);
        backward[i] = new_site(OPERATORS + i);
        backward[i].name = name("autograd::engine::evaluate_function: Op%uBackward0", i);
    }
    for (unsigned i = 0; i < LAYERS; i++)
        layer_names[i] = name("model.layers.%u", i);
    update = new_site(2 * OPERATORS + 1);
    all_reduce = new_site(2 * OPERATORS + 2);
    all_reduce.kernel.name = name("ncclDevKernel_AllReduce_Sum_bf16_RING_LL");
    all_reduce.kernel.stream = COLLECTIVE_STREAM;
    all_reduce.kernel.duration_ns = 300000;
    launch_name = name("cudaLaunchKernel");
    copy_name = name("cudaMemcpyAsync");
    sync_name = name("cudaDeviceSynchronize");
    empty_name = name("aten::empty");
}

// The call lasts until `until_ns` at least.
static void call(struct record_call record, uint64_t until_ns) {
    work_for(1500);
    record.start_ns = now_ns;
    record.correlation = correlation += 1 + below(3);
    record.thread = thread;
    now_ns = later(now_ns, until_ns);
    work_for(4000);
    record.duration_ns = now_ns - record.start_ns;
    add(RECORD_CALL, &record);
}

static void launch(struct record_kernel kernel) {
    call((struct record_call){.api = launch_name,
                              .name = kernel.name,
                              .amount = kernel.grid_x,
                              .stream = kernel.stream,
                              .category = CALL_LAUNCH},
         0);
    uint64_t *free_ns = kernel.stream == COMPUTE_STREAM ? &compute_free_ns : &collective_free_ns;
    kernel.correlation = correlation;
    kernel.start_ns = later(now_ns, later(*free_ns, compute_free_ns)) + about(1200, 40);
    kernel.duration_ns = about(kernel.duration_ns, 5);
    *free_ns = kernel.start_ns + kernel.duration_ns;
    made.kernels++;
    made.kernel_ns += kernel.duration_ns;
    add(RECORD_KERNEL, &kernel);
}

static void close_range(struct record_range range) {
    work_for(600);
    range.duration_ns = now_ns - range.start_ns;
    range.thread = thread;
    range.text = TEXT("");
    if (detailed)
        add(RECORD_RANGE, &range);
}

static struct record_range open_range(uint32_t label, uint16_t depth, enum range_scope scope) {
    work_for(900);
    return (struct record_range){.start_ns = now_ns, .name = label, .depth = depth, .scope = scope};
}

static void change_tensor(unsigned slot, uint64_t bytes, bool freed) {
    work_for(300);
    allocated_bytes += freed ? -bytes : bytes;
    if (allocated_bytes > peak_bytes)
        peak_bytes = allocated_bytes, peak_ns = now_ns;
    struct record_tensor tensor = {.time_ns = now_ns,
                                   .address = UINT64_C(0x7f2000000000) + (slot * 211UL % 769 << 24),
                                   .bytes = bytes,
                                   .allocated_bytes = allocated_bytes,
                                   .reserved_bytes = RESERVED_BYTES,
                                   .thread = thread,
                                   .freed = freed,
                                   .module = freed ? 0 : module};
    if (detailed)
        add(RECORD_TENSOR, &tensor);
}

static void operate(const struct site *site, unsigned slot, uint64_t number) {
    bool is_node = thread == BACKWARD_THREAD;
    struct record_range outer =
        open_range(site->name, 1, is_node ? SCOPE_AUTOGRAD : SCOPE_OPERATOR);
    struct record_range inner = open_range(site->inner_name, 2, SCOPE_OPERATOR);
    struct record_range empty = open_range(empty_name, 3, SCOPE_OPERATOR);
    outer.sequence = number;
    inner.detail = site->inputs;
    change_tensor(slot, site->bytes, false);
    close_range(empty);
    launch(site->kernel);
    close_range(inner);
    close_range(outer);
}

static void run_forward(void) {
    for (unsigned layer = 0; layer < LAYERS; layer++) {
        struct record_range range = open_range(module = layer_names[layer], 0, SCOPE_MODULE);
        for (unsigned i = 0; i < OPERATORS; i++)
            operate(&forward[i], layer * OPERATORS + i, ++sequence);
        close_range(range);
    }
}

static void run_backward(void) {
    thread = BACKWARD_THREAD;
    uint64_t number = sequence;
    for (unsigned layer = LAYERS; layer--;) {
        module = layer_names[layer];
        struct record_range range = open_range(module, 0, SCOPE_MODULE_BACKWARD);
        for (unsigned i = OPERATORS; i--;) {
            unsigned saved = layer * OPERATORS + i, gradient = LAYERS * OPERATORS + saved;
            operate(&backward[i], gradient, number--);
            change_tensor(saved, forward[i].bytes, true);
            change_tensor(gradient, backward[i].bytes, true);
        }
        launch(all_reduce.kernel);
        close_range(range);
    }
    thread = MAIN_THREAD;
}

static void run_optimizer(void) {
    module = 0;
    for (unsigned i = 0; i < UPDATES; i++) {
        operate(&update, 0, 0);
        change_tensor(0, update.bytes, true);
    }
}

static uint64_t run_phase(enum step_phase phase, void (*run)(void)) {
    uint64_t start_ns = now_ns;
    run();
    add(RECORD_PHASE, &(struct record_phase){start_ns, now_ns - start_ns, (uint8_t)phase});
    return now_ns - start_ns;
}

static void copy_batch(void) {
    struct record_transfer copy = {.duration_ns = about(90000, 5),
                                   .bytes = 4 << 20,
                                   .stream = COMPUTE_STREAM,
                                   .direction = TRANSFER_HOST_TO_DEVICE};
    call((struct record_call){.api = copy_name, .amount = copy.bytes, .category = CALL_COPY}, 0);
    copy.start_ns = later(now_ns, compute_free_ns);
    copy.correlation = correlation;
    compute_free_ns = copy.start_ns + copy.duration_ns;
    add(RECORD_TRANSFER, &copy);
}

static void run_step(void) {
    uint64_t kernels_before = made.kernels;
    struct record_step step = {.start_ns = now_ns,
                               .number = made.steps++,
                               .flags = STEP_TRACED | STEP_TENSORS,
                               .source = SOURCE_OPTIMIZER,
                               .phase_source = PHASES_TOLD};
    for (unsigned i = 0; i < batches; i++) {
        copy_batch();
        step.forward_ns += run_phase(STEP_PHASE_FORWARD, run_forward);
        step.backward_ns += run_phase(STEP_PHASE_BACKWARD, run_backward);
    }
    step.optimizer_ns = run_phase(STEP_PHASE_OPTIMIZER, run_optimizer);
    uint64_t launched_ns = now_ns;
    call((struct record_call){.api = sync_name, .category = CALL_SYNC},
         later(compute_free_ns, collective_free_ns));
    step.sync_ns = now_ns - launched_ns;
    work_for(2000);
    step.duration_ns = now_ns - step.start_ns;
    step.launches = made.kernels - kernels_before;
    step.peak_bytes = step.peak_reserved_bytes = RESERVED_BYTES;
    step.peak_allocated_bytes = peak_bytes;
    step.allocated_bytes = allocated_bytes;
    add(RECORD_STEP, &step);
}

static void add_meta(const char *key, const char *value) {
    form->add(RECORD_META, &(struct record_meta){{key, (uint32_t)strlen(key)},
                                                 {value, (uint32_t)strlen(value)}});
}

static void describe_process(void) {
    char start[24];
    snprintf(start, sizeof start, "%" PRIu64, START_NS);
    add_meta("start_ns", start);
    add_meta("run", "invented");
    add_meta("rank", "0");
    add_meta("capture", "all");
    add_meta("setting.GPUSHIM_RECORD", detailed ? "+ops,+shapes" : "-memory");
    form->add(RECORD_CLOCK, &(struct record_clock){START_NS, UINT64_C(1700000000000000000)});
    form->add(RECORD_DEVICE, &(struct record_device){.name = TEXT("Invented GPU"),
                                                     .uuid = TEXT(""),
                                                     .total_bytes = UINT64_C(80) << 30,
                                                     .major = 9,
                                                     .multiprocessors = 132});
}

static uint64_t run_job(uint64_t records) {
    describe_process();
    build_model();
    while (made.records < records)
        run_step();
    form->add(RECORD_TENSOR_PEAK,
              &(struct record_tensor_peak){peak_ns, peak_bytes, START_NS, RESERVED_BYTES, 0});
    form->add(RECORD_WINDOW,
              &(struct record_window){
                  .start_ns = START_NS, .end_ns = now_ns, .cause = WINDOW_ALL, .label = TEXT("")});
    return form->end(now_ns);
}

int main(int count, char **arguments) {
    const char *wanted = count == 4 ? arguments[1] : "";
    form = strcmp(wanted, "kineto") == 0 ? &kineto_form : &native_form;
    detailed = form == &kineto_form || strcmp(wanted, "detailed") == 0;
    if (!detailed && strcmp(wanted, "launches") != 0)
        errx(2, "usage: invent launches|detailed|kineto RECORDS PATH");
    if (form == &kineto_form)
        batches = KINETO_BATCHES;
    FILE *file = fopen(arguments[3], "wb");
    if (!file)
        err(1, "%s", arguments[3]);
    form->begin(file);
    uint64_t events = run_job(strtoull(arguments[2], NULL, 10));
    if (ferror(file) || fclose(file) != 0)
        err(1, "%s", arguments[3]);
    printf("{\"events\": %" PRIu64 ", \"steps\": %" PRIu64 ", \"kernels\": %" PRIu64
           ", \"kernel_ns\": %" PRIu64 "}\n",
           events, made.steps, made.kernels, made.kernel_ns);
    return 0;
}
