#include <pthread.h>
#include <stdatomic.h>

#include "collector/memory/ledger.h"
#include "tests/unit/unit.h"

enum { THREADS = 4, EACH = 500, ROUNDS = 40, GRANULE_BYTES = 512 };

static struct ledger ledger;

static struct ledger_entry entry_for(uint64_t number) {
    return (struct ledger_entry){.key = (number + 1) * GRANULE_BYTES,
                                 .bytes = number * 3,
                                 .owner = number * 7,
                                 .device = (uint16_t)number};
}

static bool add(uint64_t number) {
    struct ledger_entry entry = entry_for(number);
    return ledger_add(&ledger, &entry);
}

static bool take(uint64_t number) {
    struct ledger_entry entry;
    struct ledger_slot *slot = ledger_release(&ledger, LEDGER_ADDRESS, entry_for(number).key);
    if (!slot || !ledger_copy(slot, &entry))
        return false;
    ledger_vacate(slot);
    return entry.bytes == entry_for(number).bytes;
}

static void count_whole(struct ledger_slot *slot, const struct ledger_entry *entry, void *count) {
    (void)slot;
    struct ledger_entry expected = entry_for(entry->key / GRANULE_BYTES - 1);
    assert_int_equal(entry->bytes, expected.bytes);
    assert_int_equal(entry->owner, expected.owner);
    assert_int_equal(entry->device, expected.device);
    ++*(uint64_t *)count;
}

static uint64_t listed(void) {
    uint64_t count = 0;
    ledger_each(&ledger, count_whole, &count);
    return count;
}

static void an_entry_lives_until_its_last_reference(void **unused) {
    (void)unused;
    assert_true(add(5));
    assert_null(ledger_release(&ledger, LEDGER_HANDLE, entry_for(5).key));
    ledger_find(&ledger, LEDGER_ADDRESS, entry_for(5).key)->references++;
    assert_false(take(5));
    assert_true(take(5));
    assert_false(take(5));
    assert_int_equal(listed(), 0);
}

static void it_holds_150000_entries_and_refuses_when_full(void **unused) {
    (void)unused;
    uint64_t count = 0;
    while (add(count))
        count++;
    assert_in_range(count, 150000, 350000);
    assert_int_equal(listed(), count);
    for (uint64_t number = 0; number < count; number++)
        assert_true(take(number));
    assert_int_equal(listed(), 0);
}

static atomic_int finished, mistakes;

static void *churn(void *argument) {
    uint64_t first = *(uint64_t *)argument;
    for (uint64_t round = 0; round < ROUNDS; round++, first += THREADS * EACH) {
        for (uint64_t i = 0; i < EACH; i++)
            mistakes += !add(first + i);
        for (uint64_t i = round == ROUNDS - 1; i < EACH; i++)
            mistakes += !take(first + i);
    }
    finished++;
    return NULL;
}

static void a_listing_beside_racing_threads_sees_only_whole_entries(void **unused) {
    (void)unused;
    pthread_t threads[THREADS];
    uint64_t firsts[THREADS];
    for (uint64_t i = 0; i < THREADS; i++) {
        firsts[i] = i * EACH;
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &firsts[i]), 0);
    }
    while (finished < THREADS)
        listed();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(mistakes, 0);
    assert_int_equal(listed(), THREADS);
}

UNIT_MAIN(cmocka_unit_test(an_entry_lives_until_its_last_reference),
          cmocka_unit_test(it_holds_150000_entries_and_refuses_when_full),
          cmocka_unit_test(a_listing_beside_racing_threads_sees_only_whole_entries))
