#include "tests/unit/unit.h"
#include "trace/common/settings.h"

#include <stdio.h>
#include <string.h>

static struct settings settings;
static struct {
    int fatal, mild;
    char last[1024];
} heard;

static void listen(void *context, bool fatal, const char *message) {
    assert_ptr_equal(context, &heard);
    ++*(fatal ? &heard.fatal : &heard.mild);
    snprintf(heard.last, sizeof heard.last, "%s", message);
    for (const char *at = message; *at; at++)
        assert_in_range(*at, ' ', '~');
}

static bool load(const char *const *environment) {
    memset(&heard, 0, sizeof heard);
    memset(&settings, 0x55, sizeof settings);
    bool good = settings_load(&settings, (char *const *)environment, listen, &heard);
    assert_int_equal(good, heard.fatal == 0);
    return good;
}

#define LOAD(...) load((const char *const[]){__VA_ARGS__, NULL})

static const struct settings *with(const char *entry) {
    if (!LOAD(entry) || heard.mild)
        fail_msg("%s", heard.last);
    return &settings;
}

static void assert_heard(const char *words) {
    if (!strstr(heard.last, words))
        fail_msg("'%s' is not in: %s", words, heard.last);
}

static void defaults_are_the_documented_ones(void **state) {
    (void)state;
    assert_true(load(NULL));
    assert_string_equal(settings.dir, "gpushim-out");
    assert_string_equal(settings.prefix, "");
    assert_string_equal(settings.run_id, "");
    assert_string_equal(settings.cupti, "");
    assert_int_equal(settings.rank_choice, RANKS_ALL);
    assert_int_equal(settings.capture, CAPTURE_AUTO);
    assert_int_equal(settings.steps.count + settings.time.count, 0);
    assert_int_equal(settings.step_on, STEP_ON_AUTO);
    assert_int_equal(settings.record,
                     RECORDS_GPU | RECORDS_API | RECORDS_MEMORY | RECORDS_NVTX | RECORDS_NCCL);
    assert_int_equal(settings.buffer_bytes, 16 << 20);
    assert_int_equal(settings.max_size_bytes, UINT64_C(2) << 30);
    assert_int_equal(settings.flush_ns, 500000000);
    assert_int_equal(settings.sample_ns, 50000000);
    assert_int_equal(settings.log, LOG_INFO);
}

static void case_and_spaces_do_not_matter(void **state) {
    (void)state;
    assert_int_equal(with("GPUSHIM_CAPTURE= Profiler - API ")->capture, CAPTURE_PROFILER_API);
    assert_int_equal(with("GPUSHIM_CAPTURE=OFF")->capture, CAPTURE_OFF);
    assert_int_equal(with("GPUSHIM_RANKS=Local 0")->rank_choice, RANKS_LOCAL0);
    assert_int_equal(with("GPUSHIM_RANKS=0, 4 - 7")->rank_choice, RANKS_LISTED);
    assert_true(spans_contain(&settings.ranks, 7) && !spans_contain(&settings.ranks, 3));
    assert_int_equal(with("GPUSHIM_STEP_ON=Graph")->step_on, STEP_ON_GRAPH);
    assert_int_equal(with("GPUSHIM_STEP_ON=sync\n")->step_on, STEP_ON_SYNC);
    assert_int_equal(with("GPUSHIM_LOG=\tDEBUG")->log, LOG_DEBUG);
    assert_int_equal(with("GPUSHIM_BUFFER=64 K")->buffer_bytes, 65536);
    assert_int_equal(with("GPUSHIM_MAX_SIZE=1.5GiB")->max_size_bytes, 1610612736);
    assert_int_equal(with("GPUSHIM_FLUSH=2 S")->flush_ns, 2000000000);
    assert_int_equal(with("GPUSHIM_SAMPLE=1000us")->sample_ns, 1000000);
    assert_string_equal(with("GPUSHIM_PREFIX= Big_run-1.5 ")->prefix, "Big_run-1.5");
    assert_string_equal(with("GPUSHIM_RUN_ID=7")->run_id, "7");
}

static void paths_and_globs_are_kept_as_typed(void **state) {
    (void)state;
    assert_string_equal(with("GPUSHIM_DIR= My=Dir ")->dir, " My=Dir ");
    assert_string_equal(with("GPUSHIM_CUPTI=/A b/c.so")->cupti, "/A b/c.so");
    assert_string_equal(with("GPUSHIM_CAPTURE=Range : A:b* ")->capture_glob, " A:b* ");
    assert_int_equal(settings.capture, CAPTURE_RANGE);
    assert_string_equal(with("GPUSHIM_STEP_ON=NVTX:Step *")->step_glob, "Step *");
    assert_int_equal(settings.step_on, STEP_ON_NVTX);
    assert_int_equal(with("GPUSHIM_STEP_ON=kernel:*Adam*")->step_on, STEP_ON_KERNEL);
}

static void an_empty_value_is_unset(void **state) {
    (void)state;
    assert_string_equal(with("GPUSHIM_DIR=")->dir, "gpushim-out");
    assert_int_equal(with("GPUSHIM_STEPS=  ")->capture, CAPTURE_AUTO);
    with("GPUSHIM_STAGES=");
    with("GPUSHIM_NONSENSE=");
}

static void lookup_takes_the_first_whole_name(void **state) {
    (void)state;
    char *environment[] = {"AB=1", "A", "A=2", "A=3", "B=", "B=4", NULL};
    assert_string_equal(settings_lookup(environment, "A"), "2");
    assert_null(settings_lookup(environment, "B"));
    assert_null(settings_lookup(environment, "C"));
}

static void a_window_makes_watching_the_default(void **state) {
    (void)state;
    assert_int_equal(with("GPUSHIM_STEPS=10+5")->capture, CAPTURE_WATCH);
    assert_int_equal(with("GPUSHIM_TIME=1s+1s")->capture, CAPTURE_WATCH);
    assert_int_equal(with("GPUSHIM_STEP_ON=sync")->capture, CAPTURE_AUTO);
    assert_true(LOAD("GPUSHIM_STEPS=1", "GPUSHIM_CAPTURE=auto"));
    assert_int_equal(settings.capture, CAPTURE_AUTO);
    assert_true(LOAD("GPUSHIM_STEPS=1", "GPUSHIM_CAPTURE="));
    assert_int_equal(settings.capture, CAPTURE_WATCH);
}

static void each_stage_has_its_count_and_its_rule(void **state) {
    (void)state;
    assert_int_equal(with("GPUSHIM_STAGES=Prefill : 3, decode:50 + 20")->capture, CAPTURE_WATCH);
    assert_int_equal(settings.stages[STAGE_PREFILL].skip, 0);
    assert_int_equal(settings.stages[STAGE_PREFILL].count, 3);
    assert_int_equal(settings.stages[STAGE_DECODE].skip, 50);
    assert_int_equal(settings.stages[STAGE_DECODE].count, 20);
    assert_int_equal(with("GPUSHIM_STAGES=decode:+2")->stages[STAGE_DECODE].count, 2);
    assert_int_equal(settings.stages[STAGE_PREFILL].count, 0);
    const struct stage_rule *rules =
        with("GPUSHIM_STAGE_ON=prefill=NVTX:A=b\\;* ; Decode = graph")->stage_on;
    assert_int_equal(rules[STAGE_PREFILL].kind, STAGE_ON_NVTX);
    assert_string_equal(rules[STAGE_PREFILL].glob, "A=b\\;* ");
    assert_int_equal(rules[STAGE_DECODE].kind, STAGE_ON_GRAPH);
    with("GPUSHIM_STAGE_ON=decode=kernel:*paged*");
    assert_int_equal(rules[STAGE_PREFILL].kind, STAGE_ON_AUTO);
    assert_int_equal(rules[STAGE_DECODE].kind, STAGE_ON_KERNEL);
    assert_string_equal(rules[STAGE_DECODE].glob, "*paged*");
}

static void the_settings_around_windows_take_their_values(void **state) {
    (void)state;
    assert_int_equal(with("GPUSHIM_STEP_ON=api")->step_on, STEP_ON_API);
    assert_int_equal(settings.deadline_ns, 60000000000);
    assert_false(settings.slow_step_percent || settings.drive || settings.exports ||
                 *settings.then);
    assert_int_equal(with("GPUSHIM_STEP_ON=optimizer")->step_on, STEP_ON_OPTIMIZER);
    assert_int_equal(with("GPUSHIM_DEADLINE=2s")->deadline_ns, 2000000000);
    assert_int_equal(with("GPUSHIM_SLOW_STEP=12 X")->slow_step_percent, 1200);
    assert_int_equal(with("GPUSHIM_SLOW_STEP=1.259x")->slow_step_percent, 125);
    assert_true(with("GPUSHIM_DRIVE=1")->drive);
    assert_string_equal(with("GPUSHIM_THEN= Echo 'a b'")->then, " Echo 'a b'");
    assert_int_equal(with("GPUSHIM_EXPORT=Chrome")->exports, EXPORTS_CHROME);
    assert_int_equal(with("GPUSHIM_EXPORT=html, snapshot")->exports,
                     EXPORTS_SNAPSHOT | EXPORTS_HTML);
    assert_false(LOAD("GPUSHIM_BUFFER=x", "GPUSHIM_STAGES=decode:1", "GPUSHIM_SLOW_STEP=2x"));
    assert_false(settings.stages[STAGE_DECODE].count || settings.slow_step_percent);
}

static void record_is_a_list_or_changes_to_the_default(void **state) {
    (void)state;
    assert_int_equal(with("GPUSHIM_RECORD=GPU, nvtx")->record, RECORDS_GPU | RECORDS_NVTX);
    assert_int_equal(with("GPUSHIM_RECORD=-memory,-api,-nccl")->record, RECORDS_GPU | RECORDS_NVTX);
    assert_int_equal(with("GPUSHIM_RECORD= +gpu,-stacks")->record, 15 | RECORDS_NCCL);
    assert_int_equal(with("GPUSHIM_RECORD=shapes")->record, RECORDS_OPS | RECORDS_SHAPES);
    assert_int_equal(with("GPUSHIM_RECORD=gpu,+api,-gpu")->record, RECORDS_API);
    assert_int_equal(with("GPUSHIM_RECORD=nccl")->record, RECORDS_NCCL);
}

static void a_bad_value_is_named_with_its_cause_and_form(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"GPUSHIM_PREFIX=../x", "not safe"},
        {"GPUSHIM_PREFIX=a b", "not safe"},
        {"GPUSHIM_RUN_ID=a@b", "not safe"},
        {"GPUSHIM_RUN_ID=..", "start"},
        {"GPUSHIM_PREFIX=-rf", "start"},
        {"GPUSHIM_RANKS=local1", "choices"},
        {"GPUSHIM_RANKS=7-4", "before"},
        {"GPUSHIM_CAPTURE=allx", "choices"},
        {"GPUSHIM_CAPTURE=range:", "glob"},
        {"GPUSHIM_STEPS=ten", "missing"},
        {"GPUSHIM_TIME=30+5", "unit"},
        {"GPUSHIM_STEP_ON=kernel", "choices"},
        {"GPUSHIM_STAGES=prefill", "colon"},
        {"GPUSHIM_STAGES=warmup:3", "prefill or decode"},
        {"GPUSHIM_STAGES=decode:0", "no steps"},
        {"GPUSHIM_STAGES=decode:1,decode:2", "twice"},
        {"GPUSHIM_STAGES=decode:1-3", "comma"},
        {"GPUSHIM_STAGE_ON=decode=sync", "graph"},
        {"GPUSHIM_STAGE_ON=decode=nvtx:;prefill=graph", "glob"},
        {"GPUSHIM_STAGE_ON=decode=graph;decode=graph", "twice"},
        {"GPUSHIM_STAGE_ON=decode=graphs", "semicolon"},
        {"GPUSHIM_DEADLINE=60", "unit"},
        {"GPUSHIM_SLOW_STEP=2", "x must"},
        {"GPUSHIM_SLOW_STEP=1x", "less than"},
        {"GPUSHIM_SLOW_STEP=99999999999999999999x", "too large"},
        {"GPUSHIM_DRIVE=2", "choices"},
        {"GPUSHIM_EXPORT=chrome,", "choices"},
        {"GPUSHIM_EXPORT=chromes", "choices"},
        {"GPUSHIM_RECORD=gpu api", "choices"},
        {"GPUSHIM_RECORD=gpu,", "choices"},
        {"GPUSHIM_BUFFER=65535", "less than 64k"},
        {"GPUSHIM_MAX_SIZE=0", "less than 64k"},
        {"GPUSHIM_MAX_SIZE=99999999999G", "too large"},
        {"GPUSHIM_FLUSH=0", "less than 1ms"},
        {"GPUSHIM_SAMPLE=50", "unit"},
        {"GPUSHIM_LOG=loud", "choices"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(LOAD(cases[i][0]));
        assert_int_equal(heard.fatal + heard.mild, 1);
        assert_heard(cases[i][0]);
        assert_heard(cases[i][1]);
    }
    assert_heard("; expected quiet, warn, info or debug");
}

static void after_a_bad_value_the_rest_only_watch(void **state) {
    (void)state;
    assert_false(LOAD("GPUSHIM_BUFFER=x", "GPUSHIM_CAPTURE=all", "GPUSHIM_STEPS=1",
                      "GPUSHIM_TIME=+1s", "GPUSHIM_DIR=kept"));
    assert_int_equal(settings.buffer_bytes, 16 << 20);
    assert_int_equal(settings.capture, CAPTURE_WATCH);
    assert_int_equal(settings.steps.count + settings.time.count, 0);
    assert_string_equal(settings.dir, "kept");
    assert_false(LOAD("GPUSHIM_BUFFER=x", "GPUSHIM_CAPTURE=off"));
    assert_int_equal(settings.capture, CAPTURE_OFF);
}

static void texts_fit_up_to_their_limits(void **state) {
    (void)state;
    static const struct {
        const char *start;
        size_t most;
    } cases[] = {{"GPUSHIM_DIR=", 4095},
                 {"GPUSHIM_CUPTI=", 4095},
                 {"GPUSHIM_PREFIX=", 64},
                 {"GPUSHIM_THEN=", 4095},
                 {"GPUSHIM_STAGE_ON=decode=nvtx:", 511},
                 {"GPUSHIM_CAPTURE=range:", 511},
                 {"GPUSHIM_STEP_ON=nvtx:", 511}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char entry[5000] = "", *value = stpcpy(entry, cases[i].start);
        memset(value, 'a', cases[i].most);
        with(entry);
        value[cases[i].most] = 'a';
        assert_false(LOAD(entry));
        assert_heard("...: that is too long; expected");
    }
}

static void an_unknown_name_gets_the_nearest(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"GPUSHIM_STEP=1", "GPUSHIM_STEP is not a setting; did you mean GPUSHIM_STEPS?"},
        {"GPUSHIM_STEPON=1", "GPUSHIM_STEP_ON?"},
        {"GPUSHIM_CAPTRUE=1", "GPUSHIM_CAPTURE?"},
        {"GPUSHIM_OUTPUT_DIR=1", "GPUSHIM_DIR?"},
        {"GPUSHIM_BUFFER_SIZE=1", "GPUSHIM_BUFFER?"},
        {"GPUSHIM_LOG_LEVEL=1", "GPUSHIM_LOG?"},
        {"GPUSHIM_RANK=1", "GPUSHIM_RANKS?"},
        {"GPUSHIM_SIZE=1", "did you mean"},
        {"gpushim_dir=1", "GPUSHIM_DIR?"},
        {"GPUSHIM_STAGE=1", "GPUSHIM_STAGES?"},
        {"GPUSHIM_HANGS=1", "GPUSHIM_HANG?"},
        {"GPUSHIM_\x1b[2J=1", "GPUSHIM_\\x1b[2J is not"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(LOAD(cases[i][0]));
        assert_int_equal(heard.mild, 1);
        assert_heard(cases[i][1]);
        assert_int_equal(settings.capture, CAPTURE_AUTO);
    }
    with("GPUSHIM_FILE=x");
    with("GPUSHIMMER=x");
    with("gpushim_checkout=x");
    with("GPUSHIM_NO_EQUALS");
}

static void flags_follow_their_variables(void **state) {
    (void)state;
    size_t count;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; i < count; i++) {
        char flag[64] = "--", *out = flag + 2;
        for (const char *at = table[i].variable + strlen("GPUSHIM_"); *at; at++)
            *out++ = (char)(*at == '_' ? '-' : *at - 'A' + 'a');
        assert_string_equal(table[i].flag, flag);
        assert_null(*table[i].fallback ? table[i].parse(table[i].fallback, &settings) : NULL);
    }
}

static void a_refused_random_value_changes_nothing(void **state) {
    (void)state;
    static const char *const alphabets[] = {"0123456789+-/,. ", "019 .kmsh+,",
                                            "al:gpu,+-\n\x1b\xff"};
    static unsigned char before[sizeof settings];
    size_t count, refused = 0;
    const struct setting *table = settings_table(&count);
    uint64_t seed = 5;
    for (int round = 0; round < 30000; round++) {
        const struct setting *setting = &table[random_below(&seed, count)];
        char entry[256], *value = stpcpy(stpcpy(entry, setting->variable), "=");
        random_string(&seed, alphabets[round % 3], value, round % 10 ? 10 : 200);
        bool good = LOAD(entry);
        memcpy(before, &settings, sizeof before);
        if (!good) {
            assert_heard(setting->form);
            assert_non_null(setting->parse(value, &settings));
            assert_true(memcmp(before, (const unsigned char *)&settings, sizeof before) == 0);
            refused++;
        }
    }
    assert_in_range(refused, 10000, 29000);
}

UNIT_MAIN(cmocka_unit_test(defaults_are_the_documented_ones),
          cmocka_unit_test(case_and_spaces_do_not_matter),
          cmocka_unit_test(paths_and_globs_are_kept_as_typed),
          cmocka_unit_test(an_empty_value_is_unset),
          cmocka_unit_test(lookup_takes_the_first_whole_name),
          cmocka_unit_test(a_window_makes_watching_the_default),
          cmocka_unit_test(each_stage_has_its_count_and_its_rule),
          cmocka_unit_test(the_settings_around_windows_take_their_values),
          cmocka_unit_test(record_is_a_list_or_changes_to_the_default),
          cmocka_unit_test(a_bad_value_is_named_with_its_cause_and_form),
          cmocka_unit_test(after_a_bad_value_the_rest_only_watch),
          cmocka_unit_test(texts_fit_up_to_their_limits),
          cmocka_unit_test(an_unknown_name_gets_the_nearest),
          cmocka_unit_test(flags_follow_their_variables),
          cmocka_unit_test(a_refused_random_value_changes_nothing))
