// `ranks` in JSON and CSV.
#include "trace/export/render/ranks.h"
#include "trace/export/render/render.h"

#define SIGNED_FIELD(name, is_known, real) \
    { .key = (name), .number = known_if(is_known, magnitude_of(real)), .negative = (real) <= -0.5 }

const char *render_ranks_key(enum ranks_table table) {
    static const char *const keys[] = {"ranks", "collectives", "calls", "hosts", "ranks"};
    return keys[table];
}

static struct text evidence_of(const struct lag *lag) {
    static const char *const words[] = {NULL, "steps", "collectives"};
    return text_of(words[lag->evidence]);
}

#define PLACE_FIELDS(profile)                                                             \
    MAYBE_FIELD("rank", (profile)->rank), TEXT_FIELD("host", (profile)->host),            \
        MAYBE_FIELD("pid", (profile)->pid), MAYBE_FIELD("gpu.device", (profile)->device), \
        TEXT_FIELD("gpu.name", (profile)->gpu_name), TEXT_FIELD("gpu.uuid", (profile)->gpu_uuid)

#define LAG_FIELDS(lag)                                                  \
    TEXT_FIELD("evidence", evidence_of(lag)),                            \
        TEXT_FIELD("cause", text_of(straggler_cause((lag)->cause).key)), \
        MAYBE_FIELD("late_ns", (lag)->late_ns),                          \
        THOUSANDTHS_FIELD("late_percent",                                \
                          known_if((lag)->straggler, magnitude_of((lag)->share * 100000)))

static void put_rank(struct sheet *sheet, const struct rank_profile *profile,
                     const struct lag *lag) {
    const struct split *split = &profile->split;
    const struct condition *condition = &profile->condition;
    struct sentence reasons = sensors_reasons(condition->throttles.value);
    bool timed = profile->timed, matched = profile->matched;
    const struct field fields[] = {
        PLACE_FIELDS(profile),
        MAYBE_FIELD("gpu.clock_mhz", condition->clock_mhz),
        MAYBE_FIELD("gpu.max_clock_mhz", condition->max_clock_mhz),
        MAYBE_FIELD("gpu.power_mw", condition->power_mw),
        MAYBE_FIELD("gpu.temperature_c", condition->temperature_c),
        TEXT_FIELD("gpu.throttles", text_of(condition->throttles.known ? reasons.text : NULL)),
        FLAG_FIELD("complete", profile->complete),
        NUMBER_FIELD("steps", profile->steps),
        MAYBE_FIELD("step_ns", profile->step_ns),
        TEXT_FIELD("step_group",
                   text_of(profile->step_ns.known ? render_group_key(profile->group) : NULL)),
        MAYBE_FIELD("total_ns", known_if(timed, split->total_ns)),
        MAYBE_FIELD("compute_ns", known_if(timed, split->compute_ns)),
        MAYBE_FIELD("communication_ns", known_if(timed, split->communication_ns)),
        MAYBE_FIELD("exposed_communication_ns", known_if(timed, split->exposed_communication_ns)),
        MAYBE_FIELD("exposed_copies_ns", known_if(timed, split->exposed_copies_ns)),
        MAYBE_FIELD("idle_ns", known_if(timed, split->idle_ns)),
        MAYBE_FIELD("collectives", known_if(timed, profile->matched)),
        MAYBE_FIELD("waiting_ns", known_if(matched, profile->waiting_ns)),
        MAYBE_FIELD("transfer_ns", known_if(matched, profile->transfer_ns)),
        MAYBE_FIELD("came_last", known_if(profile->held, profile->last)),
        THOUSANDTHS_FIELD("least_late_percent",
                          known_if(lag->evidence, magnitude_of(lag->least_share * 100000))),
        FLAG_FIELD("straggler", lag->straggler),
        LAG_FIELDS(lag),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void put_straggler(struct sheet *sheet, const struct rank_profile *profile,
                          const struct lag *lag) {
    const struct field fields[] = {
        PLACE_FIELDS(profile),
        LAG_FIELDS(lag),
        NUMBER_FIELD("peers", lag->peers),
        TEXT_FIELD("part", text_of(lag->part)),
        MAYBE_FIELD("part_ns", known_if(lag->part, lag->part_ns)),
        MAYBE_FIELD("usual_part_ns", known_if(lag->part, lag->usual_part_ns)),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

#define MEETING_FIELDS(sums)                                                          \
    TEXT_FIELD("operation", text_of(operation_word((sums)->operation))),              \
        MAYBE_FIELD("size", known_if((sums)->size, (sums)->size)),                    \
        NUMBER_FIELD("kernels", (sums)->members),                                     \
        MAYBE_FIELD("bytes", known_if((sums)->bytes, (sums)->bytes)),                 \
        NUMBER_FIELD("transfer_ns", (sums)->transfer_ns),                             \
        NUMBER_FIELD("waiting_ns", (sums)->waiting_ns),                               \
        MAYBE_FIELD("algorithm_bytes_per_second", meeting_algorithm_bandwidth(sums)), \
        MAYBE_FIELD("bus_bytes_per_second", meeting_bus_bandwidth(sums))

static void put_collective(struct sheet *sheet, const struct meeting_sums *sums) {
    const struct field fields[] = {MEETING_FIELDS(sums), NUMBER_FIELD("count", sums->count),
                                   NUMBER_FIELD("partial", sums->partial),
                                   NUMBER_FIELD("matched_by_time", sums->by_time)};
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

void render_ranks_call(struct sheet *sheet, const struct ranks *ranks,
                       const struct meeting *meeting) {
    const struct exchange *first = &meeting->first;
    struct meeting_sums sums = meeting_sums_of(meeting);
    struct maybe last = ranks->profiles.items[meeting->last].rank;
    const struct field fields[] = {
        NUMBER_FIELD("group", meeting->group),
        MAYBE_FIELD("sequence", known_if(first->sequence, first->sequence)),
        MAYBE_FIELD("step", known_if(first->step, first->step - 1)),
        MEETING_FIELDS(&sums),
        NUMBER_FIELD("longest_wait_ns", meeting->longest_ns - meeting->transfer_ns),
        MAYBE_FIELD("last_rank",
                    known_if(last.known && operation_holds_all(first->operation), last.value)),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void put_host(struct sheet *sheet, const struct ranks *ranks,
                     const struct host_clock *host) {
    const struct host_clock *reference = &ranks->clocks.hosts.items[host->reference];
    const struct field fields[] = {
        TEXT_FIELD("host", host->name),
        MAYBE_FIELD("first_rank", host->first_rank),
        NUMBER_FIELD("processes", host->processes),
        MAYBE_FIELD("reference_rank", host->aligned ? reference->first_rank : (struct maybe){0}),
        SIGNED_FIELD("offset_ns", host->aligned, host->skew.offset_ns),
        MAYBE_FIELD("error_ns", known_if(host->aligned, magnitude_of(host->error_ns))),
        MAYBE_FIELD("scatter_ns", known_if(host->aligned, magnitude_of(host->scatter_ns))),
        SIGNED_FIELD("drift_ppb", host->drift_known, host->skew.drift * 1e9),
        MAYBE_FIELD("drift_error_ppb",
                    known_if(host->drift_known, magnitude_of(host->drift_error * 1e9))),
        MAYBE_FIELD("from_wall_ns", known_if(host->collectives, host->skew.from_ns)),
        MAYBE_FIELD("to_wall_ns", known_if(host->collectives, host->skew.to_ns)),
        MAYBE_FIELD("collectives", known_if(host->collectives, host->collectives)),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void put_table(struct sheet *sheet, const struct ranks *ranks, enum ranks_table table) {
    bool needs_header = sheet->format == SHEET_CSV && !sheet->headed;
    if (table == RANKS_BY_RANK) {
        for (size_t i = 0; i < ranks->profiles.count; i++)
            put_rank(sheet, &ranks->profiles.items[i], &ranks->lags[i]);
    } else if (table == RANKS_BY_HOST) {
        for (size_t i = 0; i < ranks->clocks.hosts.count; i++)
            put_host(sheet, ranks, &ranks->clocks.hosts.items[i]);
    } else if (table == RANKS_BY_COLLECTIVE) {
        if ((sheet->skip_row = needs_header))
            put_collective(sheet, &(struct meeting_sums){0});
        for (size_t i = 0; i < ranks->matching.sums.count; i++)
            put_collective(sheet, &ranks->matching.sums.items[i]);
    } else if ((sheet->skip_row = needs_header)) {
        render_ranks_call(sheet, ranks, &(struct meeting){0});
    }
}

static void next_list(struct sheet *sheet, const char *key) {
    json_end_list(&sheet->json);
    json_list(&sheet->json, key);
}

void render_ranks_stragglers(struct sheet *sheet, const struct ranks *ranks) {
    next_list(sheet, "stragglers");
    for (size_t i = 0; i < ranks->stragglers.count; i++) {
        size_t process = ranks->stragglers.items[i];
        put_straggler(sheet, &ranks->profiles.items[process], &ranks->lags[process]);
    }
}

void render_ranks_rows(struct sheet *sheet, const struct ranks *ranks, enum ranks_table table) {
    put_table(sheet, ranks, table == RANKS_TABLES ? RANKS_BY_RANK : table);
    if (table != RANKS_TABLES || sheet->format != SHEET_JSON)
        return;
    render_ranks_stragglers(sheet, ranks);
    next_list(sheet, "missing");
    for (size_t i = 0; i < ranks->missing.count; i++) {
        const struct field fields[] = {NUMBER_FIELD("first", ranks->missing.items[i].key),
                                       NUMBER_FIELD("last", ranks->missing.items[i].value)};
        sheet_whole_row(sheet, fields, COUNT_OF(fields));
    }
    next_list(sheet, "collectives");
    put_table(sheet, ranks, RANKS_BY_COLLECTIVE);
    next_list(sheet, "hosts");
    put_table(sheet, ranks, RANKS_BY_HOST);
}
