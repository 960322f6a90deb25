// The rules that judge all steady steps. Each compares only steps of one stage that are alike in
// tracing, and all but recompilation serve a job that was only watched.
#include "trace/analysis/findings/rules.h"

#include <inttypes.h>

enum {
    ALLOCATION_NS = 200000, // a guess at one cudaMalloc and its cudaFree
    BOUTS_LEAST = 4,
    COMPILATIONS_LEAST = 3,
    OFTEN_STEPS = 8, // bouts that come this often are no checkpoints, even if they are regular
    RARE_STEPS = 50, // and those that come more seldom than this may be, even if they are not
    PERIOD_STEPS_LEAST = 8,
    DRIFT_PERIODS_LEAST = 4,
    QUEUE_LAUNCHES = 2048,
    PREFILLS_LEAST = 8,
    LEAK_LEAST_BYTES = 64 << 10,
};

#define USUAL_DEVICE_BYTES (UINT64_C(80) << 30)

struct kind {
    enum stage stage;
    enum step_group group;
    const struct like_steps *likes;
};

static void for_each_kind(struct case_file *file, void (*judge)(struct case_file *, struct kind)) {
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        for (enum step_group group = STEPS_UNTRACED; group <= STEPS_TRACED; group++)
            judge(file, (struct kind){stage, group, &file->evidence->likes[stage][group]});
}

static struct finding finding_of(struct kind kind, uint64_t lost_ns) {
    return (struct finding){.stage = kind.stage,
                            .group = kind.group,
                            .saving_ns = mean_of(lost_ns, kind.likes->count),
                            .step_ns = mean_of(kind.likes->total_ns, kind.likes->count)};
}

static struct words counted_steps(struct kind kind) {
    return words_counted(kind.likes->count,
                         kind.group == STEPS_TRACED ? "traced step" : "untraced step");
}

static void judge_counted_allocation(struct case_file *file, struct kind kind) {
    const struct like_steps *likes = kind.likes;
    uint64_t guess_ns = ratio_of(likes->allocations, 1, ALLOCATION_NS).value;
    if (likes->count < STEADY_STEPS_LEAST || likes->allocating <= likes->count / 2 ||
        !rule_matters(guess_ns, likes->total_ns))
        return;
    struct finding finding = finding_of(kind, lesser(guess_ns, likes->total_ns / 2));
    finding.seen = likes->last_allocating;
    finding.facts[0] = (struct fact){"steps", likes->count};
    finding.facts[1] = (struct fact){"calls", mean_of(likes->allocations, likes->count).value};
    struct sentence evidence = {0};
    sentence_add(&evidence,
                 "%s of %s after warm-up made %s. They were not timed: each is taken to cost %s, "
                 "and all at most half of a step.",
                 words_count(likes->allocating).text, counted_steps(kind).text,
                 words_counted(likes->allocations, "CUDA allocation").text,
                 words_time(ALLOCATION_NS).text);
    rule_finds(file, finding, &evidence);
}

// Without times it goes by the count, unless the calls are a pool's, or a leak's.
void rule_allocation(struct case_file *file) {
    const struct growth *growth = &file->memory.growth;
    bool grows = growth->trends[SERIES_TENSORS].course == COURSE_GROWING ||
                 growth->trends[SERIES_CUDA].course == COURSE_GROWING;
    if (file->typical.has_calls && !file->typical.stepless)
        rule_timed_allocation(file);
    else if (!growth->churn.known)
        file->lack = "the steps' memory was not recorded";
    else if (!growth->churn.pooled && !grows)
        for_each_kind(file, judge_counted_allocation);
}

static struct finding finding_of_delays(struct kind kind, const struct delays *delays,
                                        struct sentence *evidence) {
    struct finding finding = finding_of(kind, delays->lost_ns);
    const struct fact facts[] = {
        {"steps", kind.likes->count}, {"slow_steps", delays->count}, {"lost_ns", delays->lost_ns}};
    finding.seen = delays->worst;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        finding.facts[i] = facts[i];
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++)
        if (delays->phase_ns[phase] > delays->lost_ns / 2)
            finding.place.parts[PLACE_PHASE] = text_of(words_phase(phase));
    sentence_add(evidence,
                 "%s of %s took at least twice the usual time, and lost %s. The worst is step "
                 "%" PRIu64 ", with %s instead of %s.",
                 words_count(delays->count).text, counted_steps(kind).text,
                 words_time(delays->lost_ns).text, delays->worst.step.value,
                 words_time(delays->worst.duration_ns.value).text,
                 words_time(delays->worst_usual_ns).text);
    return finding;
}

// A stall costs nothing while the GPU still has work from the quick steps before it.
static uint64_t real_loss_ns(const struct case_file *file, struct kind kind) {
    const struct typical *typical = &file->typical;
    bool known = kind.group == STEPS_TRACED && kind.stage == typical->stage;
    uint64_t busy_ns = known ? typical->figures[FIGURE_BUSY_NS] * kind.likes->count : 0;
    return lesser(kind.likes->slow.lost_ns, floored_difference(kind.likes->total_ns, busy_ns));
}

// Prompts differ in length, so only training and decoding have a usual time. A program in C may
// wait for the GPU every so often in a blocking copy, which steps don't count as a wait.
static void judge_slow_steps(struct case_file *file, struct kind kind) {
    const struct delays *slow = &kind.likes->slow;
    uint64_t steps = kind.likes->count, lost_ns = real_loss_ns(file, kind);
    bool regular = slow->regular_ns >= slow->lost_ns / 3;
    bool frequent = slow->bouts > steps / (regular ? OFTEN_STEPS : RARE_STEPS);
    bool may_catch_up = regular && !file->framework && kind.likes->waiting < steps / 2;
    if ((kind.stage != STAGE_NONE && kind.stage != STAGE_DECODE) || slow->bouts < BOUTS_LEAST ||
        !frequent || may_catch_up || !rule_matters(lost_ns, kind.likes->total_ns))
        return;
    struct sentence evidence = {0};
    struct finding finding = finding_of_delays(kind, slow, &evidence);
    finding.saving_ns = mean_of(lost_ns, steps);
    finding.facts[3] = (struct fact){"waiting_ns", slow->waiting_ns};
    sentence_add(&evidence,
                 " They launched the usual work, and waited for the GPU for %s of the loss.",
                 words_share(slow->waiting_ns, slow->lost_ns).text);
    rule_finds(file, finding, &evidence);
}

void rule_slow_steps(struct case_file *file) {
    for_each_kind(file, judge_slow_steps);
}

static void judge_recompilation(struct case_file *file, struct kind kind) {
    static const struct meaning signs[SIGNS] = {
        [SIGN_NEW_KERNEL] = {"steps_with_new_kernels", "ran kernels never seen before"},
        [SIGN_NEW_GRID] = {"steps_with_new_grids", "ran a compiler's kernels for a new shape"},
        [SIGN_CAPTURE] = {"steps_with_captures", "captured a graph"},
        [SIGN_LABEL] = {"steps_with_compile_labels", "had a compiler's label"}};
    const struct like_steps *likes = kind.likes;
    if (likes->compiling.count < COMPILATIONS_LEAST ||
        !rule_matters(likes->compiling.lost_ns, likes->total_ns))
        return;
    struct sentence evidence = {0};
    struct finding finding = finding_of_delays(kind, &likes->compiling, &evidence);
    const char *lead = " Of those,";
    for (enum sign sign = 0; sign < SIGNS; sign++) {
        finding.facts[3 + sign] = (struct fact){signs[sign].key, likes->signs[sign]};
        if (likes->signs[sign]) {
            sentence_add(&evidence, "%s %s %s", lead, words_count(likes->signs[sign]).text,
                         signs[sign].what);
            lead = ", and";
        }
    }
    sentence_add(&evidence, ".");
    if (likes->new_kernel)
        finding.place.parts[PLACE_NAME] =
            catalog_name(&file->evidence->trace->catalog, likes->new_kernel);
    rule_finds(file, finding, &evidence);
}

void rule_recompilation(struct case_file *file) {
    for_each_kind(file, judge_recompilation);
}

// Steps that don't wait for the GPU are quick only until its queue is full.
static uint64_t steps_ahead(const struct like_steps *likes) {
    if (likes->waiting >= likes->count / 2)
        return 0;
    return QUEUE_LAUNCHES / greater(likes->usual.launches, 1);
}

// The last two periods are both a quarter slower than both of the first two, so that neither
// warm-up nor a bad patch is drift. Decoding slows down by its nature, as its context grows.
static bool judge_drift(struct case_file *file, enum step_group group) {
    struct drift *drift = &file->evidence->trends.drifts[STAGE_NONE][group];
    const struct like_steps *likes = &file->evidence->likes[STAGE_NONE][group];
    const struct period *periods[DRIFT_PERIODS];
    uint64_t medians_ns[DRIFT_PERIODS], steps = 0;
    size_t count = 0;
    ARRAY_EACH (struct period, period, drift->periods, drift->count) {
        if (period->durations_ns.count < PERIOD_STEPS_LEAST ||
            period->first_step / 2 + period->last_step / 2 < steps_ahead(likes))
            continue;
        steps += period->durations_ns.count;
        medians_ns[count] = distribution_spread(&period->durations_ns).median.value;
        periods[count++] = period;
    }
    if (count < DRIFT_PERIODS_LEAST)
        return false;
    uint64_t early_ns = greater(medians_ns[0], medians_ns[1]), last_ns = medians_ns[count - 1];
    if (lesser(medians_ns[count - 2], last_ns) <= early_ns + early_ns / 4)
        return true;
    struct sentence evidence = {0};
    sentence_add(&evidence,
                 "The median step took %s in steps %" PRIu64 " to %" PRIu64 ", and %s in steps "
                 "%" PRIu64 " to %" PRIu64 ".",
                 words_time(medians_ns[0]).text, periods[0]->first_step, periods[0]->last_step,
                 words_time(last_ns).text, periods[count - 1]->first_step,
                 periods[count - 1]->last_step);
    rule_finds(file,
               (struct finding){
                   .group = group,
                   .saving_ns = known(last_ns - medians_ns[0]),
                   .step_ns = known(last_ns),
                   .seen = sighting_of(&likes->usual),
                   .facts = {{"steps", steps}, {"first_ns", medians_ns[0]}, {"last_ns", last_ns}}},
               &evidence);
    return true;
}

void rule_drift(struct case_file *file) {
    bool untraced = judge_drift(file, STEPS_UNTRACED);
    bool traced = judge_drift(file, STEPS_TRACED);
    if (!untraced && !traced)
        file->lack = "it takes about 40 like steps, of a job without stages";
}

// The host's size is unknown, so its leaks are ranked as if they were a usual GPU's.
static void judge_leak(struct case_file *file, const struct leak *leak) {
    static const char *const names[SERIES_LIMIT] = {[SERIES_TENSORS] = "GPU tensors",
                                                    [SERIES_CUDA] = "CUDA allocations",
                                                    [SERIES_HOST_TENSORS] = "CPU tensors",
                                                    [SERIES_PINNED] = "Pinned allocations"};
    const struct record_device *device =
        catalog_device(&file->evidence->trace->catalog, leak->device);
    uint64_t total_bytes = device ? device->total_bytes : 0;
    uint64_t scale_bytes = total_bytes ?: USUAL_DEVICE_BYTES;
    if (leak->bytes_per_step < LEAK_LEAST_BYTES && leak->bytes < scale_bytes / 100)
        return;
    uint64_t saving_bytes =
        greater(leak->bytes, ratio_of(leak->bytes_per_step, 1, LEAK_STEPS).value);
    struct finding finding = {
        .variety = leak->series,
        .seen = sighting_of(&file->evidence->previous),
        .saving_bytes = known(lesser(saving_bytes, total_bytes ?: UINT64_MAX)),
        .weight = ratio_of(lesser(saving_bytes, scale_bytes), scale_bytes, 100000).value,
        .facts = {{"bytes_per_step", leak->bytes_per_step},
                  {"bytes", leak->bytes},
                  {"first_step", leak->first_step},
                  {"last_step", leak->last_step}},
        .place.parts = {[PLACE_LINE] = leak->site.has_lines ? leak->site.line : text_of(NULL),
                        [PLACE_MODULE] = leak->module,
                        [PLACE_PHASE] = text_of(words_phase(leak->phase))}};
    finding.share = known_if(total_bytes, finding.weight);
    struct sentence evidence = {0};
    sentence_add(&evidence, "%s grow by %s a step: %s from step %" PRIu64 " to %" PRIu64 ".",
                 names[leak->series], words_bytes(leak->bytes_per_step).text,
                 words_bytes(leak->bytes).text, leak->first_step, leak->last_step);
    if (total_bytes && leak->bytes_per_step)
        sentence_add(&evidence, " That alone fills the GPU in %s.",
                     words_counted(total_bytes / leak->bytes_per_step, "step").text);
    rule_finds(file, finding, &evidence);
}

// One kept graph holds blocks of many sites, so a series has one finding, placed at its fastest.
// A total that grows speaks for all of them, and also for a block that is made larger each step.
void rule_leak(struct case_file *file) {
    const struct like_steps *decodes = file->evidence->likes[STAGE_DECODE];
    if (decodes[STEPS_UNTRACED].count + decodes[STEPS_TRACED].count &&
        file->evidence->prefills < PREFILLS_LEAST) {
        file->lack = "a cache grows in each generation, so it takes 8 of them";
        return;
    }
    const struct growth *growth = &file->memory.growth;
    const struct catalog *catalog = &file->evidence->trace->catalog;
    for (enum series series = 0; series < SERIES_LIMIT; series++) {
        bool on_gpu = series == SERIES_TENSORS || series == SERIES_CUDA;
        struct leak all = {.series = series,
                           .device = on_gpu && catalog->devices.count
                                         ? catalog->devices.items[0].ordinal
                                         : DEVICE_HOST};
        for (size_t i = 0; i < growth->leaks.count; i++) {
            const struct leak *leak = &growth->leaks.items[i];
            if (leak->series == series && !all.blocks) {
                all = *leak;
            } else if (leak->series == series) {
                capped_add(&all.bytes, leak->bytes);
                capped_add(&all.bytes_per_step, leak->bytes_per_step);
            }
        }
        const struct trend *trend = &growth->trends[series];
        if (trend->course == COURSE_GROWING) {
            all.bytes = floored_difference(trend->last_bytes, trend->first_bytes);
            all.bytes_per_step = trend->bytes_per_step;
            all.first_step = growth->first_steady_step;
            all.last_step = growth->last_step;
        }
        judge_leak(file, &all);
    }
}
