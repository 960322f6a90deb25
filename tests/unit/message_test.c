#include "tests/unit/unit.h"
#include "trace/common/message.h"
#include "trace/common/units.h"

#include <string.h>

#define KEY "00112233445566aa"

static char text[2 * MESSAGE_TEXT_BYTES];
static struct message_request sent, got;
static struct message_reply said, heard;

static bool send_to(const char *keys) {
    message_write_request(&sent, text);
    memcpy(text + strlen(text), keys, strlen(keys) + 1);
    return message_read_request(text, KEY, &got);
}

static void assert_same_spans(const struct spans *a, const struct spans *b) {
    assert_int_equal(a->count, b->count);
    for (size_t i = 0; i < a->count; i++) {
        assert_int_equal(a->items[i].first, b->items[i].first);
        assert_int_equal(a->items[i].length, b->items[i].length);
        assert_int_equal(a->items[i].period, b->items[i].period);
        assert_int_equal(a->items[i].relative, b->items[i].relative);
    }
}

static void a_request_reaches_only_those_that_it_names(void **state) {
    (void)state;
    sent = (struct message_request){.id = 7,
                                    .run = "r",
                                    .verb = VERB_START,
                                    .label = "a-1",
                                    .has_record = true,
                                    .record = RECORDS_API};
    sent.stages[STAGE_DECODE] = (struct stage_window){50, 20};
    assert_null(spans_parse("+5,10-14/100,7,100-", SPAN_COUNTS, &sent.steps));
    assert_null(spans_parse("+5s/1m,1s-2s,1h-", SPAN_TIMES, &sent.time));
    assert_false(send_to("00112233445566ab,"));
    assert_true(send_to("00112233445566ab," KEY ","));
    assert_true(got.id == 7 && got.verb == VERB_START && got.has_record);
    assert_int_equal(got.record, RECORDS_API);
    assert_string_equal(got.run, "r");
    assert_string_equal(got.label, "a-1");
    assert_memory_equal(got.stages, sent.stages, sizeof got.stages);
    assert_same_spans(&got.steps, &sent.steps);
    assert_same_spans(&got.time, &sent.time);
}

static void the_longest_messages_fit(void **state) {
    (void)state;
    sent = (struct message_request){.id = UNITS_LIMIT, .verb = VERB_START};
    while (sent.steps.count < SPANS_LIMIT)
        sent.steps.items[sent.steps.count++] =
            (struct span){UNITS_LIMIT, UNITS_LIMIT, UNITS_LIMIT, false};
    sent.time = sent.steps;
    assert_true(send_to(KEY ","));
    assert_same_spans(&got.time, &sent.time);
    memset(&said, 'x', sizeof said);
    said.ack_count = MESSAGE_REQUESTS_LIMIT;
    said.outcome_count = MESSAGE_OUTCOMES_LIMIT;
    for (size_t i = 0; i < said.ack_count; i++)
        said.acks[i].refusal[MESSAGE_REFUSAL_BYTES - 1] = '\0';
    message_write_reply(&said, text);
    assert_true(message_read_reply(text, &heard));
    assert_memory_equal(&heard, &said, sizeof said);
}

static void a_bad_word_spoils_a_request_and_an_unknown_one_does_not(void **state) {
    (void)state;
    static const struct {
        const char *line;
        enum message_verb verb;
    } cases[] = {{"stop id=1 later=2 to=" KEY, VERB_STOP},
                 {"pause id=1 to=" KEY, VERB_UNKNOWN},
                 {"start id=1 steps=x to=" KEY, VERB_UNKNOWN},
                 {"start id=1 label=a/b to=" KEY, VERB_UNKNOWN}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        memcpy(text, cases[i].line, strlen(cases[i].line) + 1);
        assert_true(message_read_request(text, KEY, &got));
        assert_int_equal(got.verb, cases[i].verb);
    }
}

static void a_cut_reply_is_no_reply(void **state) {
    (void)state;
    said = (struct message_reply){.ack_count = 1, .acks = {{1, 2, "no end"}}, .outcome_count = 1};
    message_write_reply(&said, text);
    for (size_t length = strlen(text) - 1; length-- > 0;) {
        message_write_reply(&said, text);
        text[length] = '\0';
        assert_false(message_read_reply(text, &heard));
    }
}

UNIT_MAIN(cmocka_unit_test(a_request_reaches_only_those_that_it_names),
          cmocka_unit_test(the_longest_messages_fit),
          cmocka_unit_test(a_bad_word_spoils_a_request_and_an_unknown_one_does_not),
          cmocka_unit_test(a_cut_reply_is_no_reply))
