#include "collector/hang/dump_output.h"

#include <stdlib.h>

struct request dump_output_saving;

static _Atomic(struct dump *) waiting; // the latest first
static struct dump *standing, *of_error;

void dump_output_add(struct dump *dump) {
    dump->next = waiting;
    while (!atomic_compare_exchange_weak(&waiting, &dump->next, dump))
        continue;
    bell_ring(&state.flush_bell);
}

void dump_output_add_resumption(uint64_t since_ns, uint64_t time_ns) {
    struct dump *dump = malloc(sizeof *dump);
    if (!dump)
        return;
    *dump =
        (struct dump){.head = {.time_ns = time_ns, .since_ns = since_ns}, .is_resumption = true};
    dump_output_add(dump);
}

static void write_dump(struct dump *dump, dump_adder *add) {
    static uint32_t last_number;
    if (!dump)
        return;
    if (dump->is_resumption) {
        add(RECORD_RESUMPTION,
            &(struct record_resumption){dump->head.time_ns, dump->head.since_ns});
        return;
    }
    dump->head.number = ++last_number;
    for (struct dump_row *row = dump->rows; row < dump->rows + dump->count; row++) {
        if (row->kind != RECORD_DUMP_CALL)
            row->any.time_ns = dump->head.time_ns;
        row->any.dump = last_number;
        add(row->kind, &row->any);
    }
    add(RECORD_DUMP, &dump->head);
}

static bool write_and_keep(struct dump *latest, dump_adder *add) {
    struct dump *oldest = NULL;
    for (struct dump *next; latest; latest = next) {
        next = latest->next;
        latest->next = oldest;
        oldest = latest;
    }
    for (struct dump *dump = oldest, *next; dump; dump = next) {
        struct dump **place = dump->head.cause == DUMP_ERROR ? &of_error : &standing;
        next = dump->next;
        write_dump(dump, add);
        free(*place);
        *place = dump;
    }
    return oldest != NULL;
}

bool dump_output_write(dump_adder *add) {
    return waiting && write_and_keep(atomic_exchange(&waiting, NULL), add);
}

void dump_output_repeat(dump_adder *add) {
    write_dump(of_error, add);
    write_dump(standing, add);
}
