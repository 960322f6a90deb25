#include <pthread.h>
#include <stdatomic.h>

#include "collector/memory/packed.h"
#include "tests/unit/unit.h"

enum { THREADS = 4, EACH = 500, ROUNDS = 40, GRANULE_BYTES = 512, PACKED_DEVICE = 3 };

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

static bool add_packed(uint64_t number) {
    struct ledger_entry entry = entry_for(number);
    entry.device = PACKED_DEVICE;
    return packed_add(&entry);
}

static struct ledger_slot *take_packed(uint64_t number) {
    struct ledger_slot *slot = packed_remove(PACKED_DEVICE, entry_for(number).key);
    if (slot) {
        mistakes += slot->bytes != entry_for(number).bytes;
        ledger_vacate(slot);
    }
    return slot;
}

static void count_packed(struct ledger_slot *slot, const struct ledger_entry *entry, void *count) {
    (void)slot;
    assert_int_equal(entry->bytes, entry_for(entry->key / GRANULE_BYTES - 1).bytes);
    ++*(uint64_t *)count;
}

static uint64_t listed_packed(void) {
    uint64_t count = 0;
    ledger_each(&ledgers.gpu_tensors, count_packed, &count);
    return count;
}

static void packed_slots_fill_up_and_give_back_just_what_they_took(void **unused) {
    (void)unused;
    static bool taken[5 * PACKED_WORDS * 64];
    for (int round = 0; round < 2; round++) {
        for (uint64_t number = 0; number < sizeof taken; number++)
            taken[number] = add_packed(number);
        assert_int_equal(listed_packed(), PACKED_WORDS * 64);
        for (uint64_t number = 0; number < sizeof taken; number++)
            assert_int_equal(take_packed(number) != NULL, taken[number]);
        assert_int_equal(listed_packed(), 0);
    }
    assert_int_equal(mistakes, 0);
}

static void packed_slots_are_one_device_s_and_go_lowest_first(void **unused) {
    (void)unused;
    assert_true(add_packed(0) && add_packed(1) && add_packed(2));
    assert_false(packed_add(&(struct ledger_entry){.key = 1, .device = PACKED_DEVICE + 1}));
    assert_null(packed_remove(PACKED_DEVICE + 1, entry_for(1).key));
    struct ledger_slot *middle = take_packed(1), *last = take_packed(2);
    assert_true(add_packed(3) && add_packed(4));
    assert_ptr_equal(take_packed(3), middle);
    assert_ptr_equal(take_packed(4), last);
    assert_non_null(take_packed(0));
}

static void *churn_packed(void *done) {
    for (uint64_t number = 0; number < (uint64_t)ROUNDS * EACH; number++)
        mistakes += !add_packed(number) || !take_packed(number);
    *(atomic_bool *)done = true;
    return NULL;
}

static void a_listing_sees_only_whole_packed_entries(void **unused) {
    (void)unused;
    pthread_t thread;
    static atomic_bool done;
    assert_int_equal(pthread_create(&thread, NULL, churn_packed, (void *)&done), 0);
    while (!done)
        assert_in_range(listed_packed(), 0, 1);
    pthread_join(thread, NULL);
    assert_int_equal(mistakes, 0);
}

UNIT_MAIN(cmocka_unit_test(an_entry_lives_until_its_last_reference),
          cmocka_unit_test(it_holds_150000_entries_and_refuses_when_full),
          cmocka_unit_test(a_listing_beside_racing_threads_sees_only_whole_entries),
          cmocka_unit_test(packed_slots_fill_up_and_give_back_just_what_they_took),
          cmocka_unit_test(packed_slots_are_one_device_s_and_go_lowest_first),
          cmocka_unit_test(a_listing_sees_only_whole_packed_entries))
