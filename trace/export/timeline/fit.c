#include "trace/export/timeline/fit.h"

#include "trace/model/timeline.h"

#include <inttypes.h>

enum { TICK_NS = 1000000 };

// A cut keeps so many of the last units: steps, or ticks of time.
struct search {
    struct fitted *fitted;
    export_writer *write;
    uint64_t limit_bytes;
    pair_list steps;           // the numbers of those that are traced and selected, in order
    uint64_t first_ns, end_ns; // of what is traced and selected, since CUDA started
    uint64_t units;
};

static void survey_steps(struct idmap *numbers, struct trace *trace,
                         const struct selection *selection) {
    struct timeline *steps = timeline_open(trace, KIND(STEP), selection);
    for (const struct event *event; (event = timeline_next(steps));) {
        const struct record_step *step = &event->record.step;
        if (event->timing == TIMING_GOOD && step->flags & STEP_TRACED &&
            selection_stretch_in(selection, step->start_ns, step->start_ns + 1) != NO_STRETCH)
            idmap_add(numbers, step->number);
    }
    timeline_close(steps);
}

static void survey_time(struct search *search, const struct trace *trace,
                        const struct selection *selection) {
    uint64_t origin_ns = trace->catalog.start_ns.value, last_ns = trace->last_ns.value;
    for (struct pair time = selection_next_time(selection, 0); time.key <= last_ns;
         time = selection_next_time(selection, time.value)) {
        search->first_ns = lesser(search->first_ns, floored_difference(time.key, origin_ns));
        search->end_ns =
            greater(search->end_ns, floored_difference(lesser(time.value, last_ns), origin_ns));
        if (time.value > last_ns)
            break;
    }
}

static void survey(struct search *search, const struct export_request *request) {
    struct idmap numbers = {0};
    pair_list scratch = {0};
    search->first_ns = FOREVER;
    for (size_t i = 0; i < request->count; i++) {
        struct trace *trace = run_open(request->run, request->first + i);
        struct selection selection;
        selection_init(&selection, trace, request->filter);
        survey_steps(&numbers, trace, &selection);
        survey_time(search, trace, &selection);
        selection_free(&selection);
        trace_close(trace);
    }
    for (size_t i = 0; i < numbers.keys.count; i++)
        *LIST_ADD(search->steps) = (struct pair){.key = numbers.keys.items[i]};
    pairs_sort(&search->steps, &scratch);
    search->units = search->steps.count
                        ? search->steps.count
                        : floored_difference(search->end_ns, search->first_ns) / TICK_NS + 1;
    free(scratch.items);
    idmap_free(&numbers);
}

static void cut_to_steps(const struct search *search, uint64_t kept) {
    struct fitted *fitted = search->fitted;
    const struct pair *steps = search->steps.items;
    size_t count = search->steps.count, first = count - kept;
    fitted->filter.step_bounds = (struct pair){steps[first].key, steps[count - 1].key + 1};
    sentence_add(&fitted->cut, "it has steps %" PRIu64 "-%" PRIu64 ", and leaves out ",
                 steps[first].key, steps[count - 1].key);
    if (first)
        sentence_add(&fitted->cut, "%s (%" PRIu64 "-%" PRIu64 ") and ",
                     words_counted(first, "traced step").text, steps[0].key, steps[first - 1].key);
    sentence_add(&fitted->cut, "all else outside those steps; --steps chooses others.");
}

static void cut_to_time(const struct search *search, uint64_t kept) {
    struct fitted *fitted = search->fitted;
    uint64_t from_ms = search->end_ns / TICK_NS + 1 - lesser(kept, search->end_ns / TICK_NS + 1);
    fitted->filter.since_ns = from_ms * TICK_NS;
    sentence_add(&fitted->cut,
                 "with no traced step to go by, it leaves out the first %" PRIu64
                 " ms since CUDA started; --time chooses another part.",
                 from_ms);
}

static void cut_to(const struct search *search, uint64_t kept) {
    struct fitted *fitted = search->fitted;
    fitted->cut = (struct sentence){0};
    fitted->request.cut = fitted->cut.text;
    sentence_add(&fitted->cut,
                 "The export is cut to fit in %s: ", words_bytes(search->limit_bytes).text);
    (search->steps.count ? cut_to_steps : cut_to_time)(search, kept);
}

static ssize_t count_bytes(void *cookie, const char *data, size_t size_bytes) {
    (void)data;
    ((struct export_trial *)cookie)->bytes += size_bytes;
    return (ssize_t)size_bytes;
}

// Exact up to the limit.
static uint64_t size_up_to(const struct search *search, uint64_t limit_bytes) {
    struct export_trial trial = {.limit_bytes = limit_bytes};
    struct export_request request = search->fitted->request;
    FILE *out = fopencookie(&trial, "w", (cookie_io_functions_t){.write = count_bytes});
    if (!out)
        fail_without_memory();
    request.trial = &trial;
    search->write(out, &request);
    fclose(out);
    return trial.bytes;
}

static _Noreturn void refuse(const struct search *search) {
    fail("--max-size %s is too small: the last %s alone takes %s; allow more, or choose less with "
         "--ranks, --only or --time",
         words_bytes(search->limit_bytes).text, search->steps.count ? "traced step" : "millisecond",
         words_bytes(size_up_to(search, UINT64_MAX)).text);
}

// Units are mostly alike, so the size so far foretells how many fit. Once that has proved too many,
// the search steps back from there, by more each time, and at most by half.
static uint64_t most_that_fit(const struct search *search) {
    uint64_t fits = 0, fails = search->units + 1, back = 1;
    for (uint64_t tried = 1; fits + 1 < fails;) {
        cut_to(search, tried);
        uint64_t bytes = size_up_to(search, search->limit_bytes);
        if (bytes > search->limit_bytes) {
            fails = tried;
            tried -= lesser(back, (fails - fits) / 2);
            back = lesser(back, FOREVER / 8) * 4;
            continue;
        }
        fits = tried;
        double foretold = (double)fits * (double)search->limit_bytes / (double)bytes;
        uint64_t most =
            fails <= search->units ? (fits + fails) / 2 : lesser(search->units, fits * 64);
        tried = greater(fits + 1, foretold < (double)most ? (uint64_t)foretold : most);
        back = 1;
    }
    return fits;
}

void fit_request(struct fitted *fitted, const struct export_request *request,
                 export_writer *write) {
    uint64_t limit_bytes = request->limit_bytes;
    struct search search = {.fitted = fitted, .write = write, .limit_bytes = limit_bytes};
    *fitted = (struct fitted){.request = *request, .filter = *request->filter};
    fitted->request.filter = &fitted->filter;
    if (!limit_bytes || size_up_to(&search, limit_bytes) <= limit_bytes)
        return;
    survey(&search, request);
    uint64_t kept = most_that_fit(&search);
    cut_to(&search, greater(kept, 1));
    if (!kept)
        refuse(&search);
    free(search.steps.items);
}
