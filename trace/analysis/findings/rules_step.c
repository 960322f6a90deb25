// The rules that judge a typical traced step.
#include "trace/analysis/findings/rules.h"

// What tracing is allowed to have cost the host. It is the greater of a percentage of its working
// time, and a time for each launch and kernel: the second counts where the host does little else.
enum { LIGHT_COST = 35, OPERATORS_COST = 50, OTHERS_OPERATORS_COST = 120 };
enum { LAUNCH_COST_NS = 4000, KERNEL_COST_NS = 1000 };
enum { TINY_KERNELS_LEAST = 50, LAUNCH_MOST_NS = 150000, LAUNCH_USUAL_NS = 20000 };

static const enum topic waits[] = {TOPIC_SYNC, TOPIC_COPY, TOPIC_ALLOCATION};

static uint64_t time_of(const struct typical *typical, enum topic topic) {
    return typical->figures[FIGURE_TOPIC_NS + topic];
}

static uint64_t count_of(const struct typical *typical, enum topic topic) {
    return typical->figures[FIGURE_TOPIC_COUNT + topic];
}

// A host that runs ahead has short steps, but the job goes no faster than its GPU.
static uint64_t length_ns(const struct typical *typical) {
    return greater(typical->figures[FIGURE_STEP_NS], typical->figures[FIGURE_BUSY_NS]);
}

static uint64_t waiting_ns(const struct typical *typical) {
    uint64_t total_ns = 0;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        capped_add(&total_ns, time_of(typical, waits[i]));
    return total_ns;
}

static uint64_t take(uint64_t *from, uint64_t wanted) {
    uint64_t taken = lesser(*from, wanted);
    *from -= taken;
    return taken;
}

static uint64_t launches_cost_ns(const struct typical *typical) {
    return typical->figures[FIGURE_LAUNCHES] * LAUNCH_COST_NS +
           typical->figures[FIGURE_KERNELS] * KERNEL_COST_NS;
}

static uint64_t profiler_cost_ns(const struct typical *typical, const struct trace *trace) {
    const uint64_t *of = typical->figures;
    uint64_t busy_ns = floored_difference(of[FIGURE_STEP_NS], waiting_ns(typical));
    uint64_t percent = !typical->has_operators ? LIGHT_COST
                       : trace->imported       ? OTHERS_OPERATORS_COST
                                               : OPERATORS_COST;
    busy_ns = floored_difference(busy_ns, of[FIGURE_UNTRACED_NS]);
    return greater(ratio_of(busy_ns, 100 + percent, percent).value, launches_cost_ns(typical));
}

// A host that did not wait would be that much ahead, so a wait can be blamed for as much idle time
// as it lasted. The longest is blamed first.
static void deal_to_waits(uint64_t *given, const struct typical *typical, uint64_t *idle_ns) {
    bool served[TOPICS] = {0};
    for (size_t turn = 0; turn < COUNT_OF(waits); turn++) {
        enum topic longest = TOPICS;
        for (const enum topic *wait = waits; wait < waits + COUNT_OF(waits); wait++)
            if (!served[*wait] &&
                (longest == TOPICS || time_of(typical, *wait) > time_of(typical, longest)))
                longest = *wait;
        served[longest] = true;
        given[longest] = take(idle_ns, time_of(typical, longest));
    }
}

// Without steps, idle time may be start-up. Waits get only what directly followed them, and
// launches no more than they usually cost.
static void deal_stepless(struct dealt *dealt, const struct typical *typical, uint64_t idle_ns) {
    uint64_t paused_ns = time_of(typical, TOPIC_DATA) + time_of(typical, TOPIC_PAUSE);
    idle_ns = floored_difference(idle_ns, paused_ns);
    uint64_t held_up_ns = take(&idle_ns, typical->figures[FIGURE_HELD_UP_NS]);
    deal_to_waits(dealt->topic_ns, typical, &held_up_ns);
    dealt->topic_ns[TOPIC_LAUNCH] =
        take(&idle_ns, typical->figures[FIGURE_LAUNCHES] * LAUNCH_USUAL_NS);
}

// What neither pauses nor waits explain is the host's own pace.
struct dealt rules_deal(const struct typical *typical, const struct trace *trace) {
    struct dealt dealt = {0};
    uint64_t *given = dealt.topic_ns, idle_ns = typical->figures[FIGURE_STARVED_NS];
    dealt.profiler_ns = take(&idle_ns, profiler_cost_ns(typical, trace));
    if (typical->stepless) {
        deal_stepless(&dealt, typical, idle_ns);
        return dealt;
    }
    given[TOPIC_DATA] = take(&idle_ns, time_of(typical, TOPIC_DATA));
    deal_to_waits(given, typical, &idle_ns);
    given[TOPIC_PAUSE] = take(&idle_ns, time_of(typical, TOPIC_PAUSE));
    given[TOPIC_LAUNCH] = idle_ns;
    return dealt;
}

static const char *subject(const struct case_file *file) {
    return file->typical.stepless ? "The part judged" : "A step";
}

static const char *each_step(const struct case_file *file) {
    return file->typical.stepless ? "" : " a step";
}

// `facts` has at most five, and ends with a NULL key.
static void conclude(struct case_file *file, enum topic topic, uint64_t saving_ns,
                     struct sentence *evidence, const struct fact *facts) {
    struct typical *typical = &file->typical;
    uint64_t step_ns = length_ns(typical);
    if (!rule_matters(saving_ns, step_ns))
        return;
    struct finding finding = {.stage = typical->stage,
                              .group = STEPS_TRACED,
                              .saving_ns = known(lesser(saving_ns, step_ns)),
                              .step_ns = known(step_ns),
                              .stepless = typical->stepless,
                              .facts = {{"steps", typical->stepless ? 0 : typical->steps}},
                              .seen = typical->seen[topic],
                              .place = places_heaviest(&typical->places, topic)};
    size_t count = 1;
    while (facts->key)
        finding.facts[count++] = *facts++;
    if (topic <= TOPIC_LAUNCH) {
        uint64_t idle_ns = typical->figures[FIGURE_STARVED_NS];
        finding.facts[count++] = (struct fact){"idle_ns", idle_ns};
        finding.facts[count++] = (struct fact){"tracing_cost_ns", file->dealt.profiler_ns};
        sentence_add(evidence,
                     " In all the GPU waits for the host for %s; tracing may cause up to %s of "
                     "that, which is not counted.",
                     words_time(idle_ns).text, words_time(file->dealt.profiler_ns).text);
    }
    if (typical->stepless)
        sentence_add(evidence, " With no steady steps to go by, it may include warm-up.");
    else
        sentence_add(evidence,
                     typical->steps < TRACED_STEPS_LEAST ? " This rests on only %s."
                                                         : " These are medians over %s.",
                     words_counted(typical->steps, "traced step").text);
    rule_finds(file, finding, evidence);
}

#define FACTS(...) ((const struct fact[]){__VA_ARGS__, {0}})

void rule_launch_bound(struct case_file *file) {
    const uint64_t *of = file->typical.figures;
    uint64_t launches = of[FIGURE_LAUNCHES], kernels = of[FIGURE_KERNELS];
    uint64_t host_ns = floored_difference(of[FIGURE_STEP_NS], waiting_ns(&file->typical));
    host_ns = floored_difference(host_ns, of[FIGURE_DATA_NS]);
    struct sentence evidence = {0};
    sentence_add(&evidence, "%s has %s launch%s, one in %s of the host's time, and %s of %s each.",
                 subject(file), words_count(launches).text, launches == 1 ? "" : "es",
                 words_maybe(words_time, mean_of(host_ns, launches)).text,
                 words_counted(kernels, "kernel").text,
                 words_maybe(words_time, mean_of(of[FIGURE_KERNEL_NS], kernels)).text);
    if (!file->typical.stepless &&
        floored_difference(host_ns, file->dealt.profiler_ns) > launches * LAUNCH_MOST_NS)
        sentence_add(&evidence, " No launch costs that much: look at the code between them.");
    conclude(file, TOPIC_LAUNCH, file->dealt.topic_ns[TOPIC_LAUNCH], &evidence,
             FACTS({"launches", launches}, {"kernels", kernels},
                   {"kernel_ns", of[FIGURE_KERNEL_NS]},
                   {"tiny_kernels", count_of(&file->typical, TOPIC_TINY)}));
}

void rule_host_work(struct case_file *file) {
    uint64_t pauses = count_of(&file->typical, TOPIC_PAUSE);
    uint64_t idle_ns = time_of(&file->typical, TOPIC_PAUSE);
    struct sentence evidence = {0};
    sentence_add(&evidence, "A step has %s with no CUDA call, in which the GPU is idle for %s.",
                 words_counted(pauses, "long pause").text, words_time(idle_ns).text);
    conclude(file, TOPIC_PAUSE, file->dealt.topic_ns[TOPIC_PAUSE], &evidence,
             FACTS({"pauses", pauses}, {"paused_idle_ns", idle_ns}));
}

void rule_data_wait(struct case_file *file) {
    const uint64_t *of = file->typical.figures;
    uint64_t idle_ns = time_of(&file->typical, TOPIC_DATA);
    struct sentence evidence = {0};
    sentence_add(&evidence, "The host makes no CUDA call for %s a step",
                 words_time(of[FIGURE_DATA_NS]).text);
    if (of[FIGURE_DATA_BYTES])
        sentence_add(&evidence, ", and then copies %s to the GPU",
                     words_bytes(of[FIGURE_DATA_BYTES]).text);
    else
        sentence_add(&evidence, ", under a loader's label");
    sentence_add(&evidence, ". The GPU is idle for %s of that time.", words_time(idle_ns).text);
    conclude(file, TOPIC_DATA, file->dealt.topic_ns[TOPIC_DATA], &evidence,
             FACTS({"paused_ns", of[FIGURE_DATA_NS]}, {"paused_idle_ns", idle_ns},
                   {"bytes", of[FIGURE_DATA_BYTES]}));
}

static void judge_wait(struct case_file *file, enum topic topic, const char *noun) {
    uint64_t calls = count_of(&file->typical, topic), blocked_ns = time_of(&file->typical, topic);
    struct sentence evidence = {0};
    sentence_add(&evidence, "The host spends %s%s in %s.", words_time(blocked_ns).text,
                 each_step(file), words_counted(calls, noun).text);
    conclude(file, topic, file->dealt.topic_ns[topic], &evidence,
             FACTS({"calls", calls}, {"blocked_ns", blocked_ns}));
}

void rule_sync(struct case_file *file) {
    judge_wait(file, TOPIC_SYNC, "wait");
}

void rule_timed_allocation(struct case_file *file) {
    file->lack = rule_lack_of_traced_steps(file);
    judge_wait(file, TOPIC_ALLOCATION, "allocator call");
}

// Besides the idle time, the copies themselves could be hidden.
void rule_blocking_copies(struct case_file *file) {
    const uint64_t *of = file->typical.figures;
    uint64_t copies = count_of(&file->typical, TOPIC_COPY);
    uint64_t blocked_ns = time_of(&file->typical, TOPIC_COPY);
    uint64_t exposed_ns = lesser(of[FIGURE_COPY_NS], of[FIGURE_EXPOSED_COPIES_NS]);
    struct sentence evidence = {0};
    sentence_add(&evidence,
                 "The host spends %s%s on %s of %s, of which %s is pageable. They run for %s "
                 "with no kernel beside them.",
                 words_time(blocked_ns).text, each_step(file),
                 words_counted(copies, "blocking transfer").text,
                 words_bytes(of[FIGURE_COPY_BYTES]).text,
                 words_bytes(of[FIGURE_PAGEABLE_BYTES]).text, words_time(exposed_ns).text);
    conclude(file, TOPIC_COPY, capped_sum(file->dealt.topic_ns[TOPIC_COPY], exposed_ns), &evidence,
             FACTS({"calls", copies}, {"blocked_ns", blocked_ns}, {"bytes", of[FIGURE_COPY_BYTES]},
                   {"pageable_bytes", of[FIGURE_PAGEABLE_BYTES]}, {"exposed_ns", exposed_ns}));
}

// Where tracing holds this rank up, it holds up those that it waits for as well.
void rule_exposed_communication(struct case_file *file) {
    const uint64_t *of = file->typical.figures;
    uint64_t kernels = count_of(&file->typical, TOPIC_COMMUNICATION);
    uint64_t exposed_ns = of[FIGURE_EXPOSED_COMMUNICATION_NS];
    struct sentence evidence = {0};
    sentence_add(&evidence, "%s communicates for %s, in %s; for %s of that nothing computes.",
                 subject(file), words_time(of[FIGURE_COMMUNICATION_NS]).text,
                 words_counted(kernels, "kernel").text, words_time(exposed_ns).text);
    uint64_t peers_ns = lesser(file->dealt.profiler_ns, launches_cost_ns(&file->typical));
    conclude(file, TOPIC_COMMUNICATION, floored_difference(exposed_ns, peers_ns), &evidence,
             FACTS({"kernels", kernels}, {"communication_ns", of[FIGURE_COMMUNICATION_NS]},
                   {"exposed_ns", exposed_ns}));
}

// Where the host sets the pace, less work on the GPU only shortens its waits.
static uint64_t paced_ns(const struct typical *typical, uint64_t saving_ns) {
    const uint64_t *of = typical->figures;
    uint64_t idle_ns = capped_sum(of[FIGURE_STARVED_NS], of[FIGURE_UNEXPLAINED_NS]);
    bool host_bound = typical->has_calls ? idle_ns >= length_ns(typical) / 5
                                         : of[FIGURE_COMPUTE_NS] < of[FIGURE_STEP_NS] / 2;
    return host_bound ? lesser(saving_ns, waiting_ns(typical)) : saving_ns;
}

// All other copies are taken to be exposed first: those that block have a rule of their own.
void rule_exposed_copies(struct case_file *file) {
    const struct typical *typical = &file->typical;
    const uint64_t *of = typical->figures;
    uint64_t copies = count_of(typical, TOPIC_TRANSFER), copy_ns = time_of(typical, TOPIC_TRANSFER);
    uint64_t exposed_ns =
        floored_difference(of[FIGURE_EXPOSED_COPIES_NS], of[FIGURE_INNER_COPY_NS]);
    exposed_ns = floored_difference(lesser(exposed_ns, copy_ns), of[FIGURE_COPY_NS]);
    struct sentence evidence = {0};
    sentence_add(&evidence,
                 "%s has %s with the host, of %s. Those that do not block it run for %s with no "
                 "kernel beside them.",
                 subject(file), words_counted(copies, "transfer").text, words_time(copy_ns).text,
                 words_time(exposed_ns).text);
    conclude(file, TOPIC_TRANSFER, paced_ns(typical, exposed_ns), &evidence,
             FACTS({"copies", copies}, {"copy_ns", copy_ns}, {"exposed_ns", exposed_ns}));
}

// What a step gains if its kernels take so much less. Kernels that overlap gain only their part of
// the busy time.
static uint64_t gain_ns(const struct typical *typical, uint64_t less_ns) {
    const uint64_t *of = typical->figures;
    uint64_t all_ns = greater(of[FIGURE_KERNEL_NS], of[FIGURE_COMPUTE_NS]);
    uint64_t saving_ns =
        ratio_of(less_ns, all_ns, of[FIGURE_COMPUTE_NS]).value / greater(of[FIGURE_DEVICES], 1);
    return paced_ns(typical, saving_ns);
}

// Fusing is taken to halve them.
void rule_tiny_kernels(struct case_file *file) {
    const struct typical *typical = &file->typical;
    uint64_t tiny = count_of(typical, TOPIC_TINY), tiny_ns = time_of(typical, TOPIC_TINY);
    if (tiny < TINY_KERNELS_LEAST)
        return;
    struct sentence evidence = {0};
    sentence_add(&evidence, "%s of %s %s take under %s each, and %s in all.",
                 words_count(tiny).text, typical->stepless ? "the" : "a step's",
                 words_counted(typical->figures[FIGURE_KERNELS], "kernel").text,
                 words_time(TINY_KERNEL_NS).text, words_time(tiny_ns).text);
    conclude(file, TOPIC_TINY, gain_ns(typical, tiny_ns / 2), &evidence,
             FACTS({"kernels", tiny}, {"kernel_ns", tiny_ns}));
}

// Tensor cores are taken to be three times as fast.
void rule_no_tensor_cores(struct case_file *file) {
    const struct typical *typical = &file->typical;
    uint64_t kernels = count_of(typical, TOPIC_PLAIN_MATRIX);
    uint64_t plain_ns = time_of(typical, TOPIC_PLAIN_MATRIX);
    struct sentence evidence = {0};
    sentence_add(&evidence, "%s spends %s in %s whose names show that they use none.",
                 subject(file), words_time(plain_ns).text,
                 words_counted(kernels, "matrix kernel").text);
    conclude(file, TOPIC_PLAIN_MATRIX, gain_ns(typical, plain_ns - plain_ns / 3), &evidence,
             FACTS({"kernels", kernels}, {"kernel_ns", plain_ns}));
}

// Kernels that run side by side may fill the device together.
void rule_small_grids(struct case_file *file) {
    const struct typical *typical = &file->typical;
    uint64_t kernels = count_of(typical, TOPIC_SMALL_GRID);
    uint64_t unused_ns = time_of(typical, TOPIC_SMALL_GRID);
    uint64_t overlap_ns =
        floored_difference(typical->figures[FIGURE_KERNEL_NS], typical->figures[FIGURE_COMPUTE_NS]);
    if (!typical->has_grids)
        file->lack = "the trace lacks the grids, or the GPU's size";
    struct sentence evidence = {0};
    sentence_add(&evidence,
                 "%s has %s with blocks for at most half of the %s. The unused part of the GPU "
                 "comes to %s.",
                 subject(file), words_counted(kernels, "long kernel").text,
                 words_counted(typical->multiprocessors, "multiprocessor").text,
                 words_time(unused_ns).text);
    conclude(file, TOPIC_SMALL_GRID,
             gain_ns(typical, floored_difference(unused_ns, 2 * overlap_ns)), &evidence,
             FACTS({"kernels", kernels}, {"unused_ns", unused_ns},
                   {"multiprocessors", typical->multiprocessors}));
}
