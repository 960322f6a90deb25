#include "trace/analysis/findings/typical.h"

enum { SAMPLES_READ = 3, LAUNCHES_READ = 60000 };

typedef LIST(struct step_figures) figures_list;

struct sample_reader {
    const struct sample *sample;
    struct walker *walker;
    struct step_figures steps[SAMPLE_STEPS];
};

static void add_device(uint64_t *of, const struct time_spent *spent) {
    struct split split = occupation_split(&spent->occupation);
    if (split.total_ns == split.idle_ns)
        return;
    uint64_t starved_ns = spent->idle_ns[IDLE_HOST_LATE] + spent->idle_ns[IDLE_BLOCKING_CALL];
    if (!of[FIGURE_DEVICES]++ || starved_ns < of[FIGURE_STARVED_NS]) {
        of[FIGURE_STARVED_NS] = starved_ns;
        of[FIGURE_HELD_UP_NS] = spent->idle_ns[IDLE_BLOCKING_CALL];
        of[FIGURE_UNEXPLAINED_NS] = spent->idle_ns[IDLE_UNKNOWN];
    }
    of[FIGURE_BUSY_NS] = greater(of[FIGURE_BUSY_NS], split.total_ns - split.idle_ns);
    capped_add(&of[FIGURE_COMPUTE_NS], split.compute_ns);
    of[FIGURE_EXPOSED_COPIES_NS] = greater(of[FIGURE_EXPOSED_COPIES_NS], split.exposed_copies_ns);
    if (split.exposed_communication_ns >= of[FIGURE_EXPOSED_COMMUNICATION_NS]) {
        of[FIGURE_EXPOSED_COMMUNICATION_NS] = split.exposed_communication_ns;
        of[FIGURE_COMMUNICATION_NS] = split.communication_ns;
    }
}

static void take_spent(void *context, const struct step_spent *step) {
    struct sample_reader *reader = context;
    uint64_t index = reader->sample ? step->number - reader->sample->steps[0].number : 0;
    if (reader->sample && index < reader->sample->count)
        add_device(reader->steps[index].of, &step->spent);
}

static void take_visit(void *context, const struct visit *visit) {
    const struct sample_reader *reader = context;
    typical_walk_take(reader->walker, visit);
}

// Records that are missing would look like idle time.
static bool is_intact(const struct step_figures *step, const struct sampled_step *record) {
    uint64_t launches = step->of[FIGURE_LAUNCHES], kernels = step->of[FIGURE_KERNELS];
    if (step->untimed > kernels / 20)
        return false;
    if (!launches)
        return step->of[FIGURE_DEVICES] > 0;
    return step->launches_with_work >= launches - launches / 20 &&
           launches >= record->launches - record->launches / 20 &&
           step->work_without_call <= kernels / 20;
}

// With no step before it, the first lacks the GPU's state at its start, and may have borne the
// cost of starting to trace. It counts only where steps are scarce.
static struct sample with_lead(struct sample sample) {
    if (sample.from_ns < sample.steps[0].start_ns || sample.count < 3)
        return sample;
    sample.count--;
    for (size_t i = 0; i < sample.count; i++)
        sample.steps[i] = sample.steps[i + 1];
    return sample;
}

static void walk_through(struct typical *typical, struct sample_reader *reader,
                         const struct selection *selection) {
    reader->walker = typical_walk_start(typical, reader->sample, reader->steps);
    breakdown_read(&typical->breakdown, typical->places.sites.trace, selection,
                   &(struct spent_visitor){take_spent, reader, take_visit});
    typical_walk_stop(reader->walker);
}

static void read_sample(struct typical *typical, struct sample sample, figures_list *steps) {
    struct trace *trace = typical->places.sites.trace;
    const struct sampled_step *last = &sample.steps[sample.count - 1];
    struct selection selection =
        selection_between(trace, sample.from_ns, last->start_ns + last->duration_ns);
    struct sample_reader reader = {.sample = &sample};
    walk_through(typical, &reader, &selection);
    for (size_t i = 0; i < sample.count; i++) {
        bool intact = is_intact(&reader.steps[i], &sample.steps[i]);
        typical->spoiled += !intact;
        reader.steps[i].of[FIGURE_STEP_NS] = sample.steps[i].duration_ns;
        if (intact)
            *LIST_ADD(*steps) = reader.steps[i];
    }
}

static uint64_t median_of(const figures_list *steps, size_t figure) {
    struct distribution values = {0};
    for (size_t i = 0; i < steps->count; i++)
        distribution_add(&values, steps->items[i].of[figure]);
    uint64_t median = distribution_spread(&values).median.value;
    distribution_free(&values);
    return median;
}

// A median is by nearest rank, so some step has it.
static struct sighting typical_sighting(const struct typical *typical, const figures_list *steps,
                                        enum topic topic) {
    size_t figure = FIGURE_TOPIC_NS + topic;
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].of[figure] == typical->figures[figure])
            return steps->items[i].longest[topic];
    return (struct sighting){0};
}

static void start(struct typical *typical, struct trace *trace, enum stage stage) {
    *typical = (struct typical){
        .stage = stage, .places.sites = {.trace = trace, .paths = &typical->breakdown.paths}};
    breakdown_init(&typical->breakdown);
}

static void finish(struct typical *typical, figures_list *steps) {
    typical->steps = steps->count;
    for (size_t figure = 0; figure < FIGURES; figure++)
        typical->figures[figure] = median_of(steps, figure);
    for (enum topic topic = 0; topic < TOPICS; topic++)
        typical->seen[topic] = typical_sighting(typical, steps, topic);
    typical->has_calls = typical->figures[FIGURE_LAUNCHES] > 0;
    free(steps->items);
}

void typical_read(struct typical *typical, const struct evidence *evidence, enum stage stage) {
    start(typical, evidence->trace, stage);
    figures_list steps = {0};
    const struct samples *samples = &evidence->samples[stage];
    size_t count = samples->list.count, read = lesser(count, SAMPLES_READ);
    if (count && samples->list.items[count / 2].launches > LAUNCHES_READ / SAMPLES_READ)
        read = greater(1, lesser(read, LAUNCHES_READ / samples->list.items[count / 2].launches));
    for (size_t i = 0, launches = 0; i < read; i++) {
        const struct sample *sample = &samples->list.items[(2 * i + 1) * count / (2 * read)];
        read_sample(typical, with_lead(*sample), &steps);
        launches += sample->launches;
        if (launches >= LAUNCHES_READ / 2 && steps.count >= TRACED_STEPS_LEAST)
            break;
    }
    finish(typical, &steps);
}

// Its length is from the first work to the last. The breakdown blames nobody for idle time next to
// a missing record, so a recording that starts or stops in mid-flight can still be judged.
void typical_read_stepless(struct typical *typical, struct trace *trace,
                           const struct selection *selection) {
    start(typical, trace, STAGE_NONE);
    typical->stepless = true;
    struct sample_reader reader = {0};
    struct step_figures *all = reader.steps;
    walk_through(typical, &reader, selection);
    for (size_t i = 0; i < typical->breakdown.devices.count; i++) {
        const struct time_spent *spent = &typical->breakdown.devices.items[i].spent[IN_ALL];
        add_device(all->of, spent);
        all->of[FIGURE_STEP_NS] =
            greater(all->of[FIGURE_STEP_NS], occupation_split(&spent->occupation).total_ns);
    }
    figures_list steps = {0};
    typical->spoiled = !all->of[FIGURE_DEVICES] || all->untimed > all->of[FIGURE_KERNELS] / 20 ||
                       catalog_lost(&trace->catalog);
    if (!typical->spoiled)
        *LIST_ADD(steps) = *all;
    finish(typical, &steps);
}

void typical_free(struct typical *typical) {
    places_free(&typical->places);
    breakdown_free(&typical->breakdown);
}
