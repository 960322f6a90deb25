#include "trace/analysis/memory/holding.h"

#include "trace/analysis/words.h"

void grouper_add(struct grouper *grouper, struct text name, uint64_t bytes, uint64_t blocks) {
    if (!bytes && !blocks)
        return;
    size_t index = idmap_add(&grouper->names, (uintptr_t)name.data);
    struct holder *group =
        index == grouper->list.count ? LIST_ADD(grouper->list) : &grouper->list.items[index];
    group->name = name;
    capped_add(&group->bytes, bytes);
    group->blocks += blocks;
}

static int group_order(const void *left, const void *right) {
    const struct holder *a = left, *b = right;
    if (a->bytes != b->bytes)
        return order_of(b->bytes, a->bytes);
    return a->name.data && b->name.data ? text_compare(a->name, b->name)
                                        : !a->name.data - !b->name.data;
}

holder_list grouper_finish(struct grouper *grouper) {
    idmap_free(&grouper->names);
    LIST_SORT(grouper->list, group_order);
    return grouper->list;
}

static struct text phase_name(const struct block *block, uint64_t first_step_ns) {
    if (block->born.phase != STEP_PHASE_NONE)
        return text_of(words_phase(block->born.phase));
    return text_of(!block->born.step && block->born.time_ns && block->born.time_ns < first_step_ns
                       ? "set-up"
                       : NULL);
}

static void group_blocks(struct holding *holding, struct grouper *groupers,
                         const struct snapshot *snapshot, struct origins *origins,
                         struct step_signs steps) {
    enum tensor_role *roles = heap_zeroed(snapshot->blocks.list.count, sizeof *roles);
    if (holding->of_tensors && snapshot->device != DEVICE_HOST)
        holding->basis = roles_infer(snapshot, origins, steps, roles);
    uint64_t listed_bytes = 0;
    for (size_t i = 0; i < snapshot->blocks.list.count; i++) {
        const struct block *block = &snapshot->blocks.list.items[i];
        if (block_is_tensor(block) != holding->of_tensors)
            continue;
        struct origin site = origins_of(origins, block->stack);
        const struct text names[HELD_BY_LIMIT] = {
            [HELD_BY_ROLE] = text_of(holding->basis == BASIS_NONE ? NULL : roles_name(roles[i])),
            [HELD_BY_PHASE] = phase_name(block, steps.first_ns),
            [HELD_BY_MODULE] = origins_name(origins, block->module),
            [HELD_BY_LINE] = site.line,
            [HELD_BY_SIZE] =
                dictionary_keep(origins->strings, text_of(words_bytes(block->bytes).text)),
            [HELD_BY_STACK] = site.stack,
        };
        for (size_t by = 0; by < HELD_BY_LIMIT; by++)
            grouper_add(&groupers[by], names[by], block->bytes, 1);
        capped_add(&listed_bytes, block->bytes);
        holding->blocks++;
        holding->has_lines |= site.has_lines;
    }
    holding->unlisted_bytes = floored_difference(holding->bytes, listed_bytes);
    holding->excess_bytes = floored_difference(listed_bytes, holding->bytes);
    free(roles);
}

void holding_make(struct holding *holding, struct snapshot *snapshot, struct origins *origins,
                  bool framework, struct step_signs steps) {
    snapshot_place(snapshot, origins->trace, snapshot->device != DEVICE_HOST);
    *holding = (struct holding){
        .known = true,
        .of_tensors = framework,
        .time_ns = snapshot->at.time_ns,
        .step = known_if(snapshot->at.step > 0, snapshot->at.step - 1),
        .phase = snapshot->at.phase,
        .bytes = framework ? snapshot->allocated_bytes.value : snapshot->cuda_bytes.value,
    };
    struct grouper groupers[HELD_BY_LIMIT] = {0};
    group_blocks(holding, groupers, snapshot, origins, steps);
    for (size_t by = 0; by < HELD_BY_LIMIT; by++) {
        grouper_add(&groupers[by], text_of(NULL), holding->unlisted_bytes, 0);
        holder_list *groups = &holding->groups[by];
        *groups = grouper_finish(&groupers[by]);
        if (groups->count == 1 && !groups->items[0].name.data)
            groups->count = 0;
    }
    if (snapshot->device != DEVICE_HOST)
        account_make(&holding->account, snapshot, origins, framework);
}

void holding_free(struct holding *holding) {
    for (size_t by = 0; by < HELD_BY_LIMIT; by++)
        free(holding->groups[by].items);
    free(holding->account.owners.items);
    *holding = (struct holding){0};
}
