#include "tests/unit/unit.h"
#include "trace/common/secrets.h"

#include <stdlib.h>
#include <string.h>

// `|` stands for the NUL between arguments.
static void check(const char *typed, const char *expected) {
    size_t size = strlen(typed);
    char *text = strdup(typed), *out = malloc(SECRETS_ROOM(size));
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(text[i] == '|' ? '\0' : text[i]);
    size_t used = secrets_mask(text, size, out, SECRETS_ROOM(size));
    for (size_t i = 0; i < used; i++)
        out[i] = (char)(out[i] ? out[i] : '|');
    assert_string_equal(out, expected);
    free(text);
    free(out);
}

static void masks_each_form(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"app|--api-key|a b|--lr|3", "app|--api-key|***|--lr|3"},
        {"app|--hf_token=a b|x", "app|--hf_token=***|x"},
        {"app|db.Password=a b|x", "app|db.Password=***|x"},
        {"app|--token|-a|--db-pass|b|KEY_2=c", "app|--token|***|--db-pass|***|KEY_2=***"},
        {"app|-Dtls.keyStorePassword=a", "app|-Dtls.keyStorePassword=***"},
        {"app|--env=WANDB_API_KEY=a|x", "app|--env=WANDB_API_KEY=***|x"},
        {"app|{\"secret\": \"a \\\" b\",\"n\":1}", "app|{\"secret\": \"***\",\"n\":1}"},
        {"app|-H|Authorization: Basic a", "app|-H|Authorization: Basic ***"},
        {"sh|-lc|PGPASSWORD=a psql --token 'b c' d", "sh|-lc|PGPASSWORD=*** psql --token *** d"},
        {"TOKEN=a\\ b up '--secret=c d' e", "TOKEN=*** up '--secret=***' e"},
        {"up '--token' \"a b\" c", "up '--token' *** c"},
        {"up \"x --token a\" b", "up \"x --token ***\" b"},
        {"curl -H 'X-Api-Key: a b' -u me:c d", "curl -H 'X-Api-Key: ***' -u me:*** d"},
        {"curl --user=me:a -H 'X: Bearer b'", "curl --user=me:*** -H 'X: Bearer ***'"},
        {"app|redis://:a@b@host:1/0", "app|redis://***@host:1/0"},
        {"app|https://a@host/x|s3://me:a/b@host", "app|https://***@host/x|s3://***@host"},
        {"up 'https://host/?sig=a&n=1&token=b' c", "up 'https://host/?sig=***&n=1&token=***' c"},
        {"app|hf_madeUpMadeUpMadeUp00|x", "app|***|x"},
        {"worker --password 'never closed", "worker --password ***"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check(cases[i][0], cases[i][1]);
}

static void leaves_the_rest(void **state) {
    (void)state;
    static const char *const cases[] = {
        "",
        "app|--max-tokens|5|--tokenizer=gpt2|--bypass|1||--keys|a",
        "app|--use-auth-token|--lr|3|--token",
        "python|-u|train.py|token|key|--token=",
        "app|tcp://host:29500/a@b|hf://models/a@main|me@host:path",
        "app|hf_model_checkpoint_of_today|sk-learn",
        "sglang::scheduler_TP0",
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check(cases[i], cases[i]);
}

static void any_text_fits_its_room_and_is_cut_to_less(void **state) {
    (void)state;
    static const char *const parts[] = {"pw", "-pw", "-u", "bearer", "://", "=", ":",  "@",
                                        "'",  "\"",  "\\", " ",      "a",   "?", "-c", ""};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char joined[128] = "", *end = joined;
        for (int count = rand_r(&seed) % 12; count; count--) {
            const char *part = parts[(size_t)rand_r(&seed) % (sizeof parts / sizeof *parts)];
            end = stpcpy(end, part) + !*part;
        }
        size_t size = (size_t)(end - joined), capacity = 1 + (size_t)rand_r(&seed) % 8;
        char *text = memcpy(malloc(size + 1), joined, size + 1), *cut = malloc(capacity);
        char whole[512];
        size_t whole_size = secrets_mask(text, size, whole, sizeof whole);
        size_t cut_size = secrets_mask(text, size, cut, capacity);
        assert_true(whole_size < SECRETS_ROOM(size));
        assert_int_equal(cut_size, whole_size < capacity ? whole_size : capacity - 1);
        assert_memory_equal(cut, whole, cut_size);
        free(text);
        free(cut);
    }
}

UNIT_MAIN(cmocka_unit_test(masks_each_form), cmocka_unit_test(leaves_the_rest),
          cmocka_unit_test(any_text_fits_its_room_and_is_cut_to_less))
