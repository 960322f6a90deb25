#include "trace/common/detector_cycle.h"

enum {
    FEWEST_LAPS = 3,
    SURE_LAPS = 7,
    MOST_LAYERS = 160, // a longer run of equal laps is no stack of layers
    MOST_SWEEPS = 40,  // likewise, for laps with no model's kernels
    WHOLE_MODEL_KERNELS = 20,
    LAYER_LAUNCHES = 20,
    CHECK_LAUNCHES = 3,
    FEWEST_TURNS = 4,
    UPDATE_LAUNCHES = 6,
    TUNING_LAUNCHES = 8,
    TRIALS = 10,
    SEEN_WORDS = 16,
};
#define SURE_NS MILLISECONDS(1000)
#define TUNING_NS MILLISECONDS(60000)
#define SILENT_SURE_NS MILLISECONDS(5000)

struct lap {
    struct stretch stretch;
    uint32_t launches, shared, models, backwards, attentions;
    unsigned traits;
    bool solid, moves_data;
    uint64_t seen[SEEN_WORDS]; // a Bloom filter of its symbols
};

// A closer look at one token's laps.
struct trial {
    struct token *token;
    uint32_t laps, alike;
    struct lap typical;
    struct stretch before_typical;
};

static bool is_most(uint64_t part, uint64_t whole) {
    return part * 5 >= whole * 4;
}

static uint64_t bits_of(uint32_t symbol) {
    return UINT64_C(1) << (symbol >> 8) % 64 | UINT64_C(1) << (symbol >> 14) % 64 |
           UINT64_C(1) << (symbol >> 20) % 64;
}

static bool has_seen(const struct lap *lap, uint32_t symbol) {
    return !(bits_of(symbol) & ~lap->seen[symbol % SEEN_WORDS]);
}

// Libraries choose among many kernels for one product, so any of them stands for any other.
static void add_to_lap(struct lap *lap, const struct lap *before, const struct entry *entry) {
    lap->traits |= entry->traits;
    lap->moves_data |= entry->kind == EVENT_COPY_TO_DEVICE || entry->kind == EVENT_COPY_TO_HOST;
    if (!entry_is_launch(entry))
        return;
    bool varies = entry->kind == EVENT_LAUNCH && entry->traits & TRAIT_MODEL;
    lap->seen[entry->symbol % SEEN_WORDS] |= bits_of(entry->symbol);
    lap->launches++;
    lap->shared += has_seen(before, entry->symbol) || (varies && before->models) ||
                   (entry->traits & before->traits & TRAIT_REPLAY);
    lap->models += varies;
    lap->backwards += (entry->traits & TRAIT_BACKWARD) != 0;
    lap->attentions += (entry->traits & TRAIT_ATTENTION) != 0;
}

// The typical lap is the last of the longest run of laps with one length.
static struct trial try_token(const struct survey *survey, struct token *token,
                              const struct history *history) {
    struct trial trial = {.token = token};
    struct lap laps[2] = {{.stretch.from = token->first + 1}, {.launches = 0}};
    struct lap *lap = &laps[0], *before = &laps[1];
    uint32_t run = 0, longest_run = 0;
    for (uint64_t at = token->first + 1; at <= token->last; at++) {
        const struct entry *entry = history_at(history, at);
        add_to_lap(lap, before, entry);
        lap->solid |= entry_has_substance(entry, survey->substance);
        if (!entry_is_token(entry, token->value))
            continue;
        lap->stretch.to = at + 1;
        trial.laps++;
        trial.alike += lap->shared * 5 >= lap->launches * 3 &&
                       lap->launches <= 3 * before->launches &&
                       before->launches <= 3 * lap->launches;
        bool ordinary =
            lap->solid && before->solid && !((lap->traits | before->traits) & TRAIT_SETUP);
        run = !ordinary ? 0 : lap->launches == before->launches ? (run ? run : 1) + 1 : 1;
        if (run > longest_run) {
            longest_run = run;
            trial.typical = *lap;
            trial.before_typical = before->stretch;
        }
        struct lap *next = before;
        before = lap;
        lap = next;
        *lap = (struct lap){.stretch.from = at + 1};
    }
    return trial;
}

// One that ended longer ago than it ran was part of the set-up.
static bool is_candidate(const struct survey *survey, const struct token *token) {
    uint32_t since = survey->total.launches - token->at_last.launches;
    return token->solid >= FEWEST_LAPS && !token->passed_over &&
           since <= token->at_last.launches - token->first_launches;
}

static bool talks(const struct token *token) {
    return token->talking >= FEWEST_LAPS && token->talking * 4 >= (token->count - 1) * 3;
}

static bool is_steady(const struct token *token) {
    return is_most(token->solid, token->count - 1);
}

// Mixtures of experts and offloaded models talk to the host in each layer.
static bool is_layer(const struct lap *lap) {
    return lap->attentions == 1 && lap->launches >= LAYER_LAUNCHES &&
           !(lap->traits & (TRAIT_SAMPLING | TRAIT_BACKWARD | TRAIT_REPLAY));
}

// XLA may replay a graph for each layer inside one program.
static bool is_whole(const struct lap *lap, bool has_programs) {
    if (has_programs)
        return lap->traits & TRAIT_PROGRAM;
    return lap->traits & TRAIT_REPLAY || lap->models >= WHOLE_MODEL_KERNELS || lap->attentions >= 3;
}

static uint32_t most_repeats(const struct lap *lap) {
    return lap->traits & TRAIT_MODEL ? MOST_LAYERS : MOST_SWEEPS;
}

enum level { LEVEL_TALKING, LEVEL_OUTERMOST, LEVEL_INNER };

// Higher is better, and 0 is out of the question.
static uint64_t merit(const struct survey *survey, const struct token *token, enum level level) {
    uint32_t laps = token->count - 1;
    switch (level) {
    case LEVEL_TALKING:
        // A job that captures its graph lazily has done one step without it.
        return talks(token) ? (uint64_t)(token->talking + (token->capturing == 1)) << 32 |
                                  (UINT32_MAX - laps)
                            : 0;
    case LEVEL_OUTERMOST:
        // Without a model there are no layers, so a few breaks need not be those between steps.
        return is_steady(token) && token->longest_run * (survey->substance ? 2 : 4) >= laps
                   ? UINT32_MAX - laps
                   : 0;
    default:
        return is_steady(token) && token->same * 2 >= laps ? token->solid : 0;
    }
}

static struct token *best_token(struct survey *survey, enum level level) {
    struct token *best = NULL;
    uint64_t best_merit = 0;
    for (struct token *token = survey->tokens; token < survey->tokens + survey->count; token++) {
        uint64_t own = is_candidate(survey, token) ? merit(survey, token, level) : 0;
        if (own > best_merit || (own && own == best_merit && token->first < best->first)) {
            best = token;
            best_merit = own;
        }
    }
    return best;
}

// Tokens that are about as frequent as one that failed belong to the same cycle.
static void pass_over(struct survey *survey, uint32_t count) {
    for (struct token *token = survey->tokens; token < survey->tokens + survey->count; token++)
        token->passed_over |= token->count + 1 >= count && token->count <= count + 1;
}

static void reconsider(struct survey *survey) {
    for (struct token *token = survey->tokens; token < survey->tokens + survey->count; token++)
        token->passed_over = false;
}

// The outermost cycle has to hold most of the work since it began.
static bool fits(const struct survey *survey, const struct trial *trial, enum level level) {
    const struct token *token = trial->token;
    if (!trial->typical.solid || trial->alike * 2 < trial->laps - 1)
        return false;
    if (level == LEVEL_TALKING)
        return !is_layer(&trial->typical);
    uint32_t covered = token->at_last.launches - token->first_launches;
    return covered * 2 >= survey->total.launches - token->first_launches;
}

static struct trial find_level(struct survey *survey, const struct history *history,
                               enum level level) {
    reconsider(survey);
    struct token *token;
    for (int i = 0; i < TRIALS && (token = best_token(survey, level)); i++) {
        struct trial trial = try_token(survey, token, history);
        if (fits(survey, &trial, level))
            return trial;
        pass_over(survey, token->count);
    }
    return (struct trial){0};
}

// Whether an outer lap is only so many turns of a solver's loop and then a check of the result. A
// step with inner sweeps has its own input, or work that leads up to them.
static bool is_check(const struct history *history, const struct lap *outer,
                     const struct lap *inner) {
    uint32_t others = 0;
    bool waited = false, reads = false;
    uint64_t size = outer->stretch.to - outer->stretch.from;
    for (uint64_t i = 0; i < 2 * size; i++) { // twice, since the lap may start anywhere
        const struct entry *entry = history_at(history, outer->stretch.from + i % size);
        bool is_other = entry_is_launch(entry) && !has_seen(inner, entry->symbol);
        if (entry->kind == EVENT_COPY_TO_DEVICE || (waited && is_other))
            return false;
        others += is_other;
        reads |= entry->kind == EVENT_COPY_TO_HOST;
        waited = entry->traits & TRAIT_WAIT || (waited && !entry_is_launch(entry));
    }
    uint32_t turns = outer->launches / (inner->launches ? inner->launches : 1);
    return outer->traits & TRAIT_WAIT && !(outer->traits & (TRAIT_MODEL | TRAIT_SAMPLING)) &&
           others <= 2 * CHECK_LAUNCHES &&
           (inner->launches > 1 ? turns >= FEWEST_TURNS : reads && turns >= 2 * FEWEST_TURNS);
}

// Where threads launch one kernel side by side, the time from one launch to the next is no turn of
// anybody's loop. Longer turns that change threads may be a pool's, one at a time.
static bool is_shared_out(const struct history *history, const struct trial *trial,
                          struct stretch stretch, uint32_t handovers) {
    if (trial->typical.launches != 1)
        return false;
    const struct entry *before = NULL;
    for (uint64_t at = stretch.from; at < stretch.to && handovers; at++) {
        const struct entry *entry = history_at(history, at);
        if (!entry_is_token(entry, trial->token->value))
            continue;
        handovers -= before && entry->thread != before->thread;
        before = entry;
    }
    return !handovers;
}

// Whether the inner laps are a loop's turns, and not the layers or sweeps of an outer one.
static bool is_own_loop(const struct history *history, const struct trial *inner,
                        const struct trial *outer, uint32_t outer_laps) {
    const struct lap *lap = &inner->typical;
    bool too_many = inner->token->longest_run >= most_repeats(lap) &&
                    inner->token->solid >= (uint64_t)most_repeats(lap) * outer_laps / 2;
    if (!outer->token)
        return too_many;
    return (too_many || is_check(history, &outer->typical, lap)) &&
           !is_shared_out(history, inner, outer->typical.stretch, 1);
}

// A loop that reports only now and then has a cycle of reports around that of its steps.
static struct trial find_inner(struct survey *survey, const struct history *history,
                               const struct trial *outer, bool has_programs) {
    reconsider(survey);
    uint32_t outer_laps = outer->token ? outer->laps + 1 : 0;
    struct token *token;
    for (int i = 0; i < TRIALS && (token = best_token(survey, LEVEL_INNER)); i++) {
        if (token->solid * 2 < outer_laps * 3)
            break;
        struct trial trial = try_token(survey, token, history);
        const struct lap *lap = &trial.typical;
        uint32_t spanned = token->at_last.launches - token->first_launches;
        if (fits(survey, &trial, LEVEL_INNER) &&
            (uint64_t)token->solid * lap->launches * 3 >= (uint64_t)spanned * 2 &&
            (is_whole(lap, has_programs) || is_own_loop(history, &trial, outer, outer_laps)))
            return trial;
        pass_over(survey, token->count);
    }
    return *outer;
}

// An update that no name gives away: many small kernels, after each so many backward passes.
static bool adds_update(const struct history *history, const struct lap *outer,
                        const struct lap *inner) {
    uint32_t others = 0;
    for (uint64_t at = outer->stretch.from; at < outer->stretch.to; at++) {
        const struct entry *entry = history_at(history, at);
        if (!entry_is_launch(entry) || has_seen(inner, entry->symbol))
            continue;
        if (entry->traits & (TRAIT_MODEL | TRAIT_SAMPLING))
            return false;
        others++;
    }
    uint32_t parts = (outer->backwards + inner->backwards / 2) / inner->backwards;
    return others >= UPDATE_LAUNCHES && parts > 1 && outer->models == parts * inner->models;
}

static struct trial find_accumulation(struct survey *survey, const struct history *history,
                                      const struct trial *inner) {
    reconsider(survey);
    for (struct token *token = survey->tokens; token < survey->tokens + survey->count; token++)
        token->passed_over = token->count * 2 > inner->token->count + 2;
    struct token *token;
    for (int i = 0; i < TRIALS && (token = best_token(survey, LEVEL_INNER)); i++) {
        struct trial trial = try_token(survey, token, history);
        if (fits(survey, &trial, LEVEL_INNER) &&
            adds_update(history, &trial.typical, &inner->typical))
            return trial;
        pass_over(survey, token->count);
    }
    return *inner;
}

// Tokens of one cycle may miss its first lap, or those after a break. The best has seen most.
static struct trial fullest_of(struct survey *survey, const struct history *history,
                               const struct trial *trial) {
    struct token *best = trial->token;
    for (struct token *token = survey->tokens; token < survey->tokens + survey->count; token++)
        if (token->solid > best->solid && token->solid <= trial->token->solid * 4 / 3 + 1 &&
            token->first <= best->first && token->longest_run >= trial->token->longest_run)
            best = token;
    struct trial fullest = best == trial->token ? *trial : try_token(survey, best, history);
    return fullest.typical.solid ? fullest : *trial;
}

// Autotuners run a library's kernel or two and wait for the time that it took, with no new input.
static bool may_be_tuning(const struct lap *lap) {
    return lap->launches <= TUNING_LAUNCHES && !lap->moves_data &&
           lap->traits & (TRAIT_MODEL | TRAIT_LIGHT | TRAIT_BACKWARD) &&
           !(lap->traits & (TRAIT_REPLAY | TRAIT_SAMPLING | TRAIT_PROGRAM));
}

// Tuning goes on to other kernels, where a job's loop stays the same.
static uint64_t time_needed_ns(const struct trial *trial, bool sure) {
    if (may_be_tuning(&trial->typical))
        return trial->token->as_first * 2 >= trial->token->solid ? SILENT_SURE_NS : TUNING_NS;
    return sure ? SURE_NS : SILENT_SURE_NS;
}

static bool is_proven(const struct survey *survey, const struct history *history,
                      const struct trial *trial, bool has_programs, enum urgency urgency,
                      uint64_t *ripe_ns) {
    const struct token *token = trial->token;
    const struct lap *lap = &trial->typical;
    bool complete = (talks(token) && !is_layer(lap)) || is_whole(lap, has_programs);
    bool distinct = complete || token->longest_run >= MOST_LAYERS;
    if (urgency >= URGENCY_FULL)
        return distinct || !(lap->traits & TRAIT_MODEL) ||
               (token->solid >= SURE_LAPS && !is_layer(lap));
    if (lap->backwards && token->solid < MOST_ACCUMULATED)
        return false;
    // The cycle that joins the threads may be yet to show. One handover is only a warm-up's.
    struct stretch span = {token->first, token->last + 1};
    bool sure = distinct && (complete || !is_shared_out(history, trial, span, 2));
    if (urgency == URGENCY_IDLE && sure && !may_be_tuning(lap))
        return token->solid >= SURE_LAPS || lap->traits & (TRAIT_SAMPLING | TRAIT_REPLAY);
    bool running = survey->total.launches - token->at_last.launches <= 2 * lap->launches;
    uint64_t needed_ns = time_needed_ns(trial, sure);
    bool unbroken = token->longest_run + 2 >= token->solid;
    if (!running || token->solid < SURE_LAPS || (!distinct && (lap->attentions == 1 || !unbroken)))
        return false;
    *ripe_ns = token->solid_ns < needed_ns ? needed_ns - token->solid_ns : 0;
    return !*ripe_ns;
}

bool cycle_find(struct survey *survey, const struct history *history, enum urgency urgency,
                struct cycle *cycle, uint64_t *ripe_ns) {
    bool has_programs = history_traits(history, survey->stretch) & TRAIT_PROGRAM;
    struct trial trial = find_level(survey, history, LEVEL_TALKING);
    if (!trial.token) {
        trial = find_level(survey, history, LEVEL_OUTERMOST);
        if (trial.token)
            trial = fullest_of(survey, history, &trial);
    }
    trial = find_inner(survey, history, &trial, has_programs);
    if (!trial.token || !is_proven(survey, history, &trial, has_programs, urgency, ripe_ns))
        return false;
    if (trial.typical.backwards)
        trial = find_accumulation(survey, history, &trial);
    *cycle = (struct cycle){
        trial.token->value, trial.token->first, {trial.before_typical, trial.typical.stretch}};
    return true;
}
