// The tables of `ranks`, as text.
#include "trace/export/render/ranks.h"
#include "trace/export/render/screen.h"

#include <inttypes.h>
#include <math.h>

enum { WHOLE = 1000000, HOST_COLUMNS = 16 };

enum measure { STEP, COMPUTE, COMMUNICATION, WAITING, IDLE, MEASURES };

static const char *const measure_labels[MEASURES] = {"step", "compute", "communic.", "waiting",
                                                     "idle"};

// The GPU's times are shares of its traced time, in millionths.
static struct maybe measure_of(const struct rank_profile *profile, enum measure measure) {
    const struct split *split = &profile->split;
    const uint64_t times_ns[MEASURES] = {0, split->compute_ns, split->communication_ns,
                                         profile->waiting_ns, split->idle_ns};
    if (measure == STEP)
        return profile->step_ns;
    if (measure == WAITING && !profile->matched)
        return (struct maybe){0};
    return ratio_of(times_ns[measure], split->total_ns, WHOLE);
}

static struct words spell(enum measure measure, struct maybe value) {
    return measure == STEP ? words_maybe(words_time, value)
                           : words_share(value.value, value.known ? WHOLE : 0);
}

static struct words plain(struct maybe number) {
    struct words words = {"-"};
    if (number.known)
        snprintf(words.text, sizeof words.text, "%" PRIu64, number.value);
    return words;
}

static void print_more(FILE *out, size_t count, size_t rows) {
    if (count > rows)
        fprintf(out, "  (%s more)\n", words_count(count - rows).text);
}

static void print_ranks(FILE *out, const struct ranks *ranks, size_t rows) {
    fprintf(out, "%-7s %-*s", "Rank", HOST_COLUMNS, "host");
    for (enum measure measure = 0; measure < MEASURES; measure++)
        fprintf(out, " %9s", measure_labels[measure]);
    for (size_t i = 0; i < lesser(rows, ranks->profiles.count); i++) {
        const struct rank_profile *profile = &ranks->profiles.items[i];
        char *host = screen_clip(profile->host.data ? profile->host : text_of("-"), HOST_COLUMNS);
        fprintf(out, "\n  %-5s %-*s", plain(profile->rank).text, HOST_COLUMNS, host);
        free(host);
        for (enum measure measure = 0; measure < MEASURES; measure++)
            fprintf(out, " %9s", spell(measure, measure_of(profile, measure)).text);
        fputs(ranks->lags[i].straggler ? "  late" : "", out);
    }
    putc('\n', out);
    print_more(out, ranks->profiles.count, rows);
}

void render_ranks_spread(FILE *out, const struct ranks *ranks) {
    static const char *const labels[MEASURES] = {"step", "compute", "communication",
                                                 "  waiting in it", "idle"};
    fprintf(out, "%-17s %7s %9s %-7s %9s %9s %s\n", "Across ranks", "ranks", "lowest", "in rank",
            "median", "highest", "in rank");
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        struct distribution values = {0};
        struct maybe lowest = {0}, highest = {0};
        for (size_t i = 0; i < ranks->profiles.count; i++) {
            const struct rank_profile *profile = &ranks->profiles.items[i];
            struct maybe value = measure_of(profile, measure);
            if (!value.known)
                continue;
            lowest = !values.count || value.value < values.least ? profile->rank : lowest;
            highest = !values.count || value.value > values.most ? profile->rank : highest;
            distribution_add(&values, value.value);
        }
        struct spread spread = distribution_spread(&values);
        if (spread.count)
            fprintf(out, "  %-15s %7s %9s %7s %9s %9s %7s\n", labels[measure],
                    words_count(spread.count).text, spell(measure, spread.least).text,
                    plain(lowest).text, spell(measure, spread.median).text,
                    spell(measure, spread.most).text, plain(highest).text);
        distribution_free(&values);
    }
}

static struct words gigabytes(uint64_t bytes) {
    struct words words;
    double size = (double)bytes / 1e9;
    snprintf(words.text, sizeof words.text, size < 1000 ? "%.3g" : "%.0f", size);
    return words;
}

static void print_meeting_head(FILE *out, const char *what, const char *count) {
    fprintf(out, "%-16s %5s %9s %10s %8s %8s %8s %8s\n", what, "ranks", count, "size", "waiting",
            "transfer", "alg GB/s", "bus GB/s");
}

// Sizes and times are means.
static void print_meetings(FILE *out, const struct meeting_sums *sums, struct words count) {
    struct maybe bytes = known_if(sums->bytes, mean_of(sums->bytes, sums->count).value);
    fprintf(out, "  %-14s %5s %9s %10s %8s %8s %8s %8s\n", operation_word(sums->operation),
            plain(known_if(sums->size, sums->size)).text, count.text,
            words_maybe(words_bytes, bytes).text,
            words_maybe(words_time, mean_of(sums->waiting_ns, sums->members)).text,
            words_maybe(words_time, mean_of(sums->transfer_ns, sums->count)).text,
            words_maybe(gigabytes, meeting_algorithm_bandwidth(sums)).text,
            words_maybe(gigabytes, meeting_bus_bandwidth(sums)).text);
}

void render_ranks_call_line(FILE *out, const struct meeting *meeting, bool first) {
    struct meeting_sums sums = meeting_sums_of(meeting);
    if (first)
        print_meeting_head(out, "Collective", "step");
    print_meetings(out, &sums, plain(known_if(meeting->first.step, meeting->first.step - 1)));
}

static void print_collectives(FILE *out, const struct matching *matching, size_t rows) {
    print_meeting_head(out, "Collectives", "count");
    for (size_t i = 0; i < lesser(rows, matching->sums.count); i++)
        print_meetings(out, &matching->sums.items[i], words_count(matching->sums.items[i].count));
    print_more(out, matching->sums.count, rows);
}

static void print_hosts(FILE *out, const struct clocks *clocks, size_t rows) {
    fprintf(out, "%-26s %6s %8s %10s %9s %16s\n", "Host", "rank", "ahead of", "by", "within",
            "drift, ppm");
    for (size_t i = 0; i < lesser(rows, clocks->hosts.count); i++) {
        const struct host_clock *host = &clocks->hosts.items[i];
        struct maybe reference = clocks->hosts.items[host->reference].first_rank;
        struct sentence offset = {0}, drift = {0};
        bool tied = host->reference != i;
        sentence_add(&offset, "%s%s", !tied || host->skew.offset_ns < 0 ? "-" : "",
                     tied ? words_time(magnitude_of(host->skew.offset_ns)).text : "");
        if (tied && host->drift_known)
            sentence_add(&drift, "%.1f +- %.0f", host->skew.drift * 1e6,
                         ceil(fmin(host->drift_error, 1) * 1e6));
        char *name = screen_clip(host->name.data ? host->name : text_of("-"), 24);
        fprintf(out, "  %-24s %6s %8s %10s %9s %16s\n", name, plain(host->first_rank).text,
                plain(tied ? reference : (struct maybe){0}).text, offset.text,
                words_maybe(words_time, known_if(tied, magnitude_of(host->error_ns))).text,
                *drift.text ? drift.text : "-");
        free(name);
    }
    print_more(out, clocks->hosts.count, rows);
}

void render_ranks_table(FILE *out, const struct ranks *ranks, enum ranks_table table, size_t rows) {
    size_t calls = 0;
    for (size_t i = 0; i < ranks->matching.sums.count; i++)
        calls += ranks->matching.sums.items[i].count;
    if (table == RANKS_BY_RANK)
        print_ranks(out, ranks, rows);
    else if (table == RANKS_BY_HOST)
        print_hosts(out, &ranks->clocks, rows);
    else if (!calls)
        fputs("No collective was traced in two ranks.\n", out);
    else if (table == RANKS_BY_COLLECTIVE)
        print_collectives(out, &ranks->matching, rows);
    else
        print_more(out, calls, rows);
}
