#include "tests/unit/unit.h"
#include "trace/common/glob.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void matches_by_the_documented_rules(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *text;
        bool matches;
    } cases[] = {
        {"", "", true},
        {"", "a", false},
        {"*", "", true},
        {"?", "", false},
        {"step", "step 1", false},
        {"step*", "step 1", true},
        {"Step*", "step 1", false},
        {"*adam*", "a/b::adam<f>", true},
        {"a*b*c", "abcbcb", false},
        {"a?c", "a/c", true},
        {"[a-c]", "b", true},
        {"[!a-c]", "b", false},
        {"[^a-c]", "d", true},
        {"[]]", "]", true},
        {"[a-]", "-", true},
        {"[c-a]", "b", false},
        {"step[", "step[", true},
        {"[!", "[!", true},
        {"\\*", "*", true},
        {"\\*", "a", false},
        {"step\\[D*]", "step[DECODE 4]", true},
        {"a\\", "a\\", true},
        {"[\x80-\xff]", "\xc3", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (glob_match(cases[i].pattern, cases[i].text, strlen(cases[i].text)) != cases[i].matches)
            fail_msg("'%s' against '%s'", cases[i].pattern, cases[i].text);
}

static void the_text_is_counted_not_terminated(void **state) {
    (void)state;
    const char text[] = {'a', '\0', 'b'};
    assert_true(glob_match("a?b", text, 3));
    assert_true(glob_match("a", text, 1));
    assert_false(glob_match("a", text, 2));
    assert_false(glob_match("*c", text, 3));
    assert_true(glob_match("*", NULL, 0));
}

static void agrees_with_fnmatch_on_random_patterns(void **state) {
    (void)state;
    static const char *const parts[] = {"a",    "b",    "*",     "*",   "?",
                                        "[ab]", "[!a]", "[a-c]", "\\*", "[]*]"};
    uint64_t seed = 1;
    size_t matches = 0;
    for (int round = 0; round < 200000; round++) {
        char pattern[64] = "", text[8], *end = pattern;
        for (uint64_t left = random_below(&seed, 7); left; left--)
            end = stpcpy(end, parts[random_below(&seed, COUNT_OF(parts))]);
        random_string(&seed, "aabc*]", text, sizeof text);
        bool expected = fnmatch(pattern, text, 0) == 0;
        if (glob_match(pattern, text, strlen(text)) != expected)
            fail_msg("'%s' against '%s'", pattern, text);
        matches += expected;
    }
    assert_true(matches > 10000);
}

// ASan sees any read past the exact-sized copy.
static void malformed_patterns_match_only_as_literals(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[8];
        random_string(&seed, "[[!^-a", text, sizeof text);
        char *pattern = strdup(text);
        assert_true(glob_match(pattern, text, strlen(text)));
        assert_false(glob_match(pattern, "b", 1));
        free(pattern);
    }
}

static void many_stars_do_not_backtrack_without_end(void **state) {
    (void)state;
    static char text[65536];
    memset(text, 'a', sizeof text);
    assert_false(glob_match("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", text, sizeof text));
    assert_true(glob_match("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a", text, sizeof text));
}

UNIT_MAIN(cmocka_unit_test(matches_by_the_documented_rules),
          cmocka_unit_test(the_text_is_counted_not_terminated),
          cmocka_unit_test(agrees_with_fnmatch_on_random_patterns),
          cmocka_unit_test(malformed_patterns_match_only_as_literals),
          cmocka_unit_test(many_stars_do_not_backtrack_without_end))
