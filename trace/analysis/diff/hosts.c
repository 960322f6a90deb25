#include "trace/analysis/diff/hosts.h"

#include <math.h>

static double share_of(const struct change *change) {
    return fabs(change_size(change)) / fmax(change->a.value, 1);
}

static int by_moved(const void *left, const void *right) {
    const struct moved_host *a = left, *b = right;
    return a->moved != b->moved ? order_of(b->moved, a->moved) : text_compare(a->name, b->name);
}

struct moved moved_find(const struct diff *diff, enum stage stage, size_t figure,
                        enum verdict verdict) {
    struct moved moved = {0};
    for (size_t i = 0; i < diff->hosts.texts.count; i++)
        *LIST_ADD(moved.hosts) = (struct moved_host){.name = diff->hosts.texts.items[i]};
    for (size_t i = 0; i < diff->ranks.count; i++) {
        const struct diff_rank *rank = &diff->ranks.items[i];
        const struct change *change = &rank->figures[figure];
        if (rank->stage != stage || !change->bounded)
            continue;
        moved.judged++;
        size_t host = rank->hosts[SIDE_B].data ? dictionary_find(&diff->hosts, rank->hosts[SIDE_B])
                                               : IDMAP_ABSENT;
        if (host < moved.hosts.count) {
            moved.hosts.items[host].judged++;
            moved.hosts.items[host].moved += change->verdict == verdict;
        }
        if (change->verdict != verdict)
            continue;
        *LIST_ADD(moved.ranks) = diff_rank_number(rank);
        if (!moved.most || share_of(change) > share_of(&moved.most->figures[figure]))
            moved.most = rank;
    }
    LIST_SORT(moved.hosts, by_moved);
    while (moved.hosts.count && !moved.hosts.items[moved.hosts.count - 1].moved)
        moved.hosts.count--;
    return moved;
}

void moved_free(struct moved *moved) {
    free(moved->ranks.items);
    free(moved->hosts.items);
}
