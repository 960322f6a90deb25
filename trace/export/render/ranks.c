// The screen of `ranks`: its verdicts, in sentences, above the heads of its tables.
#include "trace/export/render/ranks.h"

#include "trace/export/render/screen.h"

#include <inttypes.h>

enum { RANKS_LISTED_MOST = 8, COLLECTIVES_SHOWN = 4, NAMED_MOST = 6, LABEL_COLUMNS = 11 };

static void say(FILE *out, const char *label, const struct sentence *sentence) {
    char *printable = text_printable(text_of(sentence->text));
    screen_wrap(out, label, LABEL_COLUMNS, printable);
    free(printable);
}

static void add_rank(struct sentence *sentence, const struct rank_profile *profile) {
    if (profile->rank.known)
        sentence_add(sentence, "rank %" PRIu64, profile->rank.value);
    else
        sentence_add(sentence, "process %s", words_maybe(words_count, profile->pid).text);
}

static void add_place(struct sentence *sentence, const struct rank_profile *profile) {
    add_rank(sentence, profile);
    if (profile->host.data)
        sentence_add(sentence, " on %.40s", profile->host.data);
    if (profile->device.known)
        sentence_add(sentence, ", GPU %" PRIu64, profile->device.value);
}

static struct words percent(double share) {
    return words_share(magnitude_of(share * 1e6), 1000000);
}

static void add_lateness(struct sentence *sentence, const struct lag *lag) {
    struct words share = percent(lag->share);
    if (lag->late_ns.known)
        sentence_add(sentence, "%s late a step (%s)", words_time(lag->late_ns.value).text,
                     share.text);
    else
        sentence_add(sentence, "late by %s of the time", share.text);
}

static void add_clock_rate(struct sentence *sentence, const struct rank_profile *profile,
                           const struct lag *lag) {
    sentence_add(sentence, "%s MHz against %s (%s)",
                 words_count(profile->condition.clock_mhz.value).text,
                 words_count(lag->usual_clock_mhz.value).text,
                 sensors_reasons(profile->condition.throttles.value).text);
}

static void print_other_stragglers(FILE *out, const struct ranks *ranks) {
    struct sentence sentence = {0};
    size_t count = ranks->stragglers.count,
           host = ranks->profiles.items[*ranks->stragglers.items].clock;
    bool one_host = true;
    for (size_t i = 1; i < count; i++) {
        const struct rank_profile *profile = &ranks->profiles.items[ranks->stragglers.items[i]];
        one_host &= profile->clock == host;
        if (i > NAMED_MOST)
            continue;
        sentence_add(&sentence, "%s", i > 1 ? ", " : "");
        add_rank(&sentence, profile);
    }
    if (count - 1 > NAMED_MOST)
        sentence_add(&sentence, " and %s more", words_count(count - 1 - NAMED_MOST).text);
    if (one_host && ranks->clocks.hosts.count > 1)
        sentence_add(&sentence, ", on the same host");
    if (count > 1)
        say(out, "Also late", &sentence);
}

static void print_straggler(FILE *out, const struct ranks *ranks) {
    const struct rank_profile *profile = &ranks->profiles.items[*ranks->stragglers.items];
    const struct lag *lag = &ranks->lags[*ranks->stragglers.items];
    struct sentence who = {0}, why = {0};
    add_place(&who, profile);
    sentence_add(&who, ": ");
    add_lateness(&who, lag);
    say(out, "Straggler", &who);
    sentence_add(&why, "%s", straggler_cause(lag->cause).what);
    if (lag->cause == LAG_THROTTLED) {
        sentence_add(&why, ": ");
        add_clock_rate(&why, profile, lag);
    } else if (lag->part) {
        sentence_add(&why, ": %s %s a step, against %s", lag->part, words_time(lag->part_ns).text,
                     words_time(lag->usual_part_ns).text);
    }
    if (lag->evidence == LAG_BY_STEPS)
        sentence_add(&why, "; inferred from the steps' times on the host");
    say(out, "Cause", &why);
    print_other_stragglers(out, ranks);
}

static void print_no_straggler(FILE *out, const struct ranks *ranks) {
    const uint64_t *judged = ranks->judged;
    struct sentence sentence = {0};
    if (ranks->profiles.count == 1) {
        sentence_add(&sentence, "none: there is only one process");
    } else if (judged[LAG_UNJUDGED] == ranks->profiles.count) {
        sentence_add(&sentence, "cannot tell: it takes ranks that do the same work, with 3 steps "
                                "or collectives that show their waiting");
    } else {
        double share = 0;
        bool uses_nccl = false;
        for (size_t i = 0; i < ranks->profiles.count; i++) {
            share = ranks->lags[i].least_share > share ? ranks->lags[i].least_share : share;
            uses_nccl |= ranks->profiles.items[i].uses_nccl;
        }
        sentence_add(&sentence, "none is late by over %s", percent(share).text);
        if (judged[LAG_UNJUDGED])
            sentence_add(&sentence, " among the %s that could be compared",
                         words_count(ranks->profiles.count - judged[LAG_UNJUDGED]).text);
        if (judged[LAG_BY_STEPS])
            sentence_add(&sentence, ", going by the steps' times on the host; %s",
                         uses_nccl ? "a slower GPU may show only in traced collectives"
                                   : "without NCCL, that is sure only if ranks wait in the "
                                     "backward pass, as with DDP");
    }
    say(out, "Straggler", &sentence);
}

static void print_throttled(FILE *out, const struct ranks *ranks) {
    struct sentence sentence = {0};
    uint64_t count = 0;
    for (size_t i = 0; i < ranks->profiles.count; i++) {
        if (!ranks->lags[i].throttled || ranks->lags[i].cause == LAG_THROTTLED || count++)
            continue;
        add_place(&sentence, &ranks->profiles.items[i]);
        sentence_add(&sentence, ": ");
        add_clock_rate(&sentence, &ranks->profiles.items[i], &ranks->lags[i]);
    }
    if (count > 1)
        sentence_add(&sentence, "; and %s more", words_count(count - 1).text);
    if (count)
        say(out, "Throttled", &sentence);
}

static void print_missing(FILE *out, const struct ranks *ranks) {
    struct sentence sentence = {0};
    uint64_t named = 0;
    for (size_t i = 0; i < lesser(ranks->missing.count, NAMED_MOST); i++) {
        struct pair span = ranks->missing.items[i];
        sentence_add(&sentence, "%s%" PRIu64,
                     i                          ? ", "
                     : ranks->missing_count > 1 ? "ranks "
                                                : "rank ",
                     span.key);
        if (span.value > span.key)
            sentence_add(&sentence, "-%" PRIu64, span.value);
        named += span.value - span.key + 1;
    }
    if (named < ranks->missing_count)
        sentence_add(&sentence, " and %s more", words_count(ranks->missing_count - named).text);
    if (named)
        say(out, "Missing", &sentence);
}

void render_ranks_screen(FILE *out, const struct run *run, const struct ranks *ranks) {
    struct sentence sentence = {0};
    size_t count = ranks->profiles.count, hosts = ranks->clocks.names.texts.count;
    sentence_add(&sentence, "%.100s: %s", run->id.data, words_counted(count, "process").text);
    if (hosts)
        sentence_add(&sentence, " on %s", words_counted(hosts, "host").text);
    say(out, "Run", &sentence);
    (ranks->stragglers.count ? print_straggler : print_no_straggler)(out, ranks);
    print_throttled(out, ranks);
    print_missing(out, ranks);
    sentence = clocks_describe(&ranks->clocks);
    if (ranks->clocks.hosts.count > 1)
        say(out, "Clocks", &sentence);
    putc('\n', out);
    if (count <= RANKS_LISTED_MOST)
        render_ranks_table(out, ranks, RANKS_BY_RANK, count);
    else
        render_ranks_spread(out, ranks);
    if (ranks->matching.sums.count) {
        putc('\n', out);
        render_ranks_table(out, ranks, RANKS_BY_COLLECTIVE, COLLECTIVES_SHOWN);
    }
}

void render_ranks_in_brief(FILE *out, const struct ranks *ranks) {
    if (!ranks->stragglers.count)
        return;
    const struct lag *lag = &ranks->lags[*ranks->stragglers.items];
    struct sentence sentence = {0};
    add_place(&sentence, &ranks->profiles.items[*ranks->stragglers.items]);
    sentence_add(&sentence, ": ");
    add_lateness(&sentence, lag);
    sentence_add(&sentence, "; %s", straggler_cause(lag->cause).what);
    if (ranks->stragglers.count > 1)
        sentence_add(&sentence, ". %s more late", words_count(ranks->stragglers.count - 1).text);
    sentence_add(&sentence, "; see `gpushim ranks`");
    say(out, "Straggler", &sentence);
}
