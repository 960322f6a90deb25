#include "trace/export/render/findings.h"

#include "trace/analysis/words.h"
#include "trace/export/render/screen.h"
#include "trace/export/render/shorten.h"
#include "trace/model/demangle.h"

#include <inttypes.h>

enum { INDENT = 13, BRIEF_INDENT = 7, NAME_COLUMNS = 56, RANKS_NAMED = 8 };

static struct text name_of(const struct finding *finding) {
    struct text name = finding->place.parts[PLACE_NAME];
    return name.data ? demangle(name) : name;
}

static void write_fields(struct sheet *sheet, const struct finding *finding) {
    const struct rule *rule = finding->rule;
    const struct text *parts = finding->place.parts;
    struct text name = name_of(finding);
    char *advice = heap_printf("%s %s", rule->hint, rule->advice);
    const struct field fields[] = {
        TEXT_FIELD("id", text_of(rule->id)),
        TEXT_FIELD("title", text_of(rule->title)),
        THOUSANDTHS_FIELD("share_percent", finding->share),
        MAYBE_FIELD("saving_ns", finding->saving_ns),
        MAYBE_FIELD("saving_bytes", finding->saving_bytes),
        TEXT_FIELD("saving_is", text_of(rule->bound ? "upper bound" : "estimate")),
        MAYBE_FIELD("step_ns", finding->step_ns),
        FLAG_FIELD("per_step", !finding->stepless),
        FLAG_FIELD("traced", finding->group == STEPS_TRACED),
        TEXT_FIELD("stage", text_of(words_stage(finding->stage))),
        MAYBE_FIELD("rank", finding->rank),
        NUMBER_FIELD("processes", finding->processes),
        MAYBE_FIELD("seen.step", finding->seen.step),
        MAYBE_FIELD("seen.start_ns", finding->seen.start_ns),
        MAYBE_FIELD("seen.duration_ns", finding->seen.duration_ns),
        TEXT_FIELD("place.line", parts[PLACE_LINE]),
        TEXT_FIELD("place.module", parts[PLACE_MODULE]),
        TEXT_FIELD("place.operator", parts[PLACE_OPERATOR]),
        TEXT_FIELD("place.label", parts[PLACE_LABEL]),
        TEXT_FIELD("place.name", name),
        TEXT_FIELD("place.phase", parts[PLACE_PHASE]),
        THOUSANDTHS_FIELD("place.share_percent", finding->place.share),
        TEXT_FIELD("place.needs_record", text_of(finding->record)),
        TEXT_FIELD("explanation", finding->evidence),
        TEXT_FIELD("advice", text_of(advice)),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    free((char *)name.data);
    free(advice);
}

static void write_lists(struct json *json, const struct finding *finding) {
    json_object(json, "evidence");
    for (size_t i = 0; i < FACTS_MOST && finding->facts[i].key; i++)
        json_number(json, finding->facts[i].key, finding->facts[i].value);
    json_end_object(json);
    json_list(json, "ranks");
    for (size_t i = 0; i < finding->ranks.count; i++)
        json_number(json, NULL, finding->ranks.items[i]);
    json_end_list(json);
}

static void write_unjudged(struct json *json, const struct findings *findings) {
    json_end_list(json);
    json_list(json, "not_judged");
    for (size_t rule = 0; rule < RULES; rule++) {
        if (!findings->lacks[rule])
            continue;
        json_row(json);
        json_string(json, "id", finding_rules[rule].id);
        json_string(json, "reason", findings->lacks[rule]);
        json_end_object(json);
    }
}

void render_finding_rows(struct sheet *sheet, const struct findings *findings) {
    if (sheet->format == SHEET_CSV) {
        sheet->skip_row = true;
        write_fields(sheet, &(struct finding){.rule = finding_rules});
    }
    for (size_t i = 0; i < findings->list.count; i++) {
        write_fields(sheet, &findings->list.items[i]);
        if (sheet->format == SHEET_JSON)
            write_lists(&sheet->json, &findings->list.items[i]);
        sheet_end_row(sheet);
    }
    if (sheet->format == SHEET_JSON)
        write_unjudged(&sheet->json, findings);
}

static struct words percent(struct maybe share) {
    struct words words = {"-"};
    if (share.known)
        snprintf(words.text, sizeof words.text, "%" PRIu64 "%%", (share.value + 500) / 1000);
    return words;
}

static void add_saving(struct sentence *sentence, const struct finding *finding) {
    sentence_add(sentence, finding->rule->bound ? "up to " : "about ");
    if (finding->saving_bytes.known)
        sentence_add(sentence, "%s in %s", words_bytes(finding->saving_bytes.value).text,
                     words_counted(LEAK_STEPS, "step").text);
    else if (finding->stepless)
        sentence_add(sentence, "%s in all", words_time(finding->saving_ns.value).text);
    else
        sentence_add(sentence, "%s a %s%sstep", words_time(finding->saving_ns.value).text,
                     words_stage(finding->stage) ?: "", finding->stage ? " " : "");
}

static void add_name(struct sentence *sentence, const char *lead, const struct finding *finding) {
    struct text name = name_of(finding);
    char **shorts = shorten_names(&name, 1, NAME_COLUMNS);
    sentence_add(sentence, "%s%s", lead, shorts[0]);
    free(shorts[0]);
    free(shorts);
    free((char *)name.data);
}

// Returns how many parts it named, of at most `most`.
static size_t add_place(struct sentence *sentence, const struct finding *finding, size_t most) {
    static const char *const forms[PLACE_PARTS][2] = {[PLACE_LINE] = {"", ""},
                                                      [PLACE_MODULE] = {"module ", ""},
                                                      [PLACE_OPERATOR] = {"", ""},
                                                      [PLACE_LABEL] = {"label ", ""},
                                                      [PLACE_PHASE] = {"the ", " phase"}};
    size_t named = 0;
    for (enum place_part part = 0; part < PLACE_PARTS && named < most; part++) {
        struct text text = finding->place.parts[part];
        if (!text.data)
            continue;
        const char *lead = named++ ? ", " : "";
        if (part == PLACE_NAME)
            add_name(sentence, lead, finding);
        else if (part == PLACE_PHASE && text_is(text, words_phase(STEP_PHASE_REST)))
            sentence_add(sentence, "%soutside the passes and the optimizer", lead);
        else
            sentence_add(sentence, "%s%s%.150s%s", lead, forms[part][0], text.data, forms[part][1]);
    }
    return named;
}

static void say(FILE *out, const char *label, const char *text) {
    char *printable = text_printable(text_of(text));
    screen_wrap(out, label, INDENT, printable);
    free(printable);
}

static void print_saving(FILE *out, const struct finding *finding) {
    struct sentence sentence = {0};
    add_saving(&sentence, finding);
    if (finding->step_ns.known)
        sentence_add(&sentence, ": %s of %s, %s", percent(finding->share).text,
                     words_time(finding->step_ns.value).text,
                     finding->group == STEPS_TRACED ? "traced" : "untraced");
    else if (finding->share.known)
        sentence_add(&sentence, ": %s of the GPU's memory", percent(finding->share).text);
    say(out, "  Could save", sentence.text);
}

static void print_place(FILE *out, const struct finding *finding) {
    struct sentence sentence = {0};
    size_t named = add_place(&sentence, finding, PLACE_PARTS);
    if (finding->place.share.known)
        sentence_add(&sentence, " (%s of it)", percent(finding->place.share).text);
    if (finding->record)
        sentence_add(
            &sentence, "%sGPUSHIM_RECORD=%s names the line%s", named ? "; " : "", finding->record,
            finding->step_ns.known && finding->group != STEPS_TRACED ? ", in traced steps" : "");
    if (*sentence.text)
        say(out, "  Where", sentence.text);
}

static void print_ranks(FILE *out, const struct finding *finding, uint64_t processes) {
    struct sentence sentence = {0};
    sentence_add(&sentence, "%s of %s", words_count(finding->processes).text,
                 words_count(processes).text);
    for (size_t i = 0; i < lesser(finding->ranks.count, RANKS_NAMED); i++)
        sentence_add(&sentence, "%s%" PRIu64, i ? ", " : ": ", finding->ranks.items[i]);
    sentence_add(&sentence, finding->ranks.count > RANKS_NAMED ? ", ..." : "");
    if (finding->processes > 1 && finding->rank.known)
        sentence_add(&sentence, "; the figures are of the worst, rank %" PRIu64,
                     finding->rank.value);
    say(out, "  Ranks", sentence.text);
}

static void print_finding(FILE *out, const struct findings *findings, size_t index) {
    const struct finding *finding = &findings->list.items[index];
    const struct rule *rule = finding->rule;
    fprintf(out, "%zu. %s [%s]\n", index + 1, rule->title, rule->id);
    print_saving(out, finding);
    if (findings->processes > 1)
        print_ranks(out, finding, findings->processes);
    say(out, "  Evidence", finding->evidence.data);
    print_place(out, finding);
    if (finding->seen.step.known)
        fprintf(out, "%-*sstep %" PRIu64 "\n", INDENT, "  Seen in", finding->seen.step.value);
    say(out, "  To try", rule->hint);
    say(out, "", rule->advice);
    putc('\n', out);
}

static size_t count_unjudged(const struct findings *findings) {
    size_t count = 0;
    for (size_t rule = 0; rule < RULES; rule++)
        count += findings->lacks[rule] != NULL;
    return count;
}

// Rules that lack the same thing share a line.
static void print_unjudged(FILE *out, const struct findings *findings) {
    bool told[RULES] = {0};
    for (size_t first = 0; first < RULES; first++) {
        struct text reason = text_of(findings->lacks[first]);
        if (!reason.data || told[first])
            continue;
        struct sentence ids = {0};
        size_t count = 0;
        for (size_t rule = first; rule < RULES; rule++) {
            if (findings->lacks[rule] && text_is(reason, findings->lacks[rule])) {
                told[rule] = true;
                sentence_add(&ids, "%s%s", count++ ? ", " : "", finding_rules[rule].id);
            }
        }
        struct sentence sentence = {0};
        sentence_add(&sentence, "%s: %s.", count == RULES ? "any rule" : ids.text, reason.data);
        say(out, "Not judged", sentence.text);
    }
}

static struct sentence verdict_of_none(const struct findings *findings) {
    struct sentence sentence = {0};
    size_t unjudged = count_unjudged(findings);
    if (!unjudged)
        sentence_add(&sentence, "none: all %d rules were tried", RULES);
    else if (unjudged == RULES)
        sentence_add(&sentence, "too little evidence for any rule");
    else
        sentence_add(&sentence, "none by %s; too little evidence for %zu",
                     words_counted(RULES - unjudged, "rule").text, unjudged);
    return sentence;
}

void render_findings(FILE *out, const struct findings *findings, size_t top) {
    for (size_t i = 0; i < lesser(findings->list.count, top); i++)
        print_finding(out, findings, i);
    if (findings->list.count > top)
        fprintf(out, "%s: --top all\n",
                words_counted(findings->list.count - top, "other finding").text);
    if (!findings->list.count)
        say(out, "Findings", verdict_of_none(findings).text);
    print_unjudged(out, findings);
}

static void print_in_brief(FILE *out, const struct finding *finding, uint64_t processes) {
    fprintf(out, " %4s  %s", percent(finding->share).text, finding->rule->title);
    if (processes > 1 && finding->processes == 1 && finding->rank.known)
        fprintf(out, " (rank %" PRIu64 ")", finding->rank.value);
    else if (processes > 1)
        fprintf(out, " (%s ranks)",
                finding->processes == processes ? "all" : words_count(finding->processes).text);
    struct sentence sentence = {"Could save "}, place = {0};
    add_saving(&sentence, finding);
    bool telling = !finding->place.share.known || finding->place.share.value >= 50000;
    if (telling && add_place(&place, finding, 1))
        sentence_add(&sentence, ": %s", place.text);
    char *clipped = screen_clip(text_of(sentence.text), SCREEN_COLUMNS - BRIEF_INDENT);
    fprintf(out, "\n%*s%s\n%*s%s\n", BRIEF_INDENT, "", clipped, BRIEF_INDENT, "",
            finding->rule->hint);
    free(clipped);
}

void render_findings_in_brief(FILE *out, const struct findings *findings, size_t top) {
    size_t count = findings->list.count;
    if (!count) {
        screen_say(out, "Findings", "%s%s", verdict_of_none(findings).text,
                   count_unjudged(findings) ? "; see `gpushim findings`" : "");
        return;
    }
    if (count > top)
        fprintf(out, "Findings, the top %zu of %zu; `gpushim findings` has all, with evidence\n",
                top, count);
    else
        fputs("Findings, by the share that they could save; `gpushim findings` has the evidence\n",
              out);
    for (size_t i = 0; i < lesser(count, top); i++)
        print_in_brief(out, &findings->list.items[i], findings->processes);
}
