#include "trace/analysis/memory/roles.h"

// PyTorch does not split a large block for a remainder of up to this much, so tensors of one shape
// may have blocks that differ by as much.
enum { UNSPLIT_BYTES = 1 << 20 };

enum { INPUTS_MOST = 8 };

// PyTorch takes cuBLAS's workspaces from its allocator, one for each thread that multiplies.
enum { WORKSPACE_BYTES = 8320 << 10, HOPPER_WORKSPACE_BYTES = 32 << 20, HOPPER_MAJOR = 9 };
// cuBLASLt's follows, when a product first has a bias.
enum { LT_WORKSPACE_BYTES = 1 << 20 };

struct inference {
    const struct block *blocks;
    enum tensor_role *roles;
    bool *matched;
    uint64_t now;     // the latest step, plus 1
    uint64_t horizon; // the latest step that saw a birth or a free
    struct step_signs steps;
    uint64_t work_ns; // the start of step 0, or any earlier sign of a step
    enum step_phase phase;
    uint64_t first_update; // the step, plus 1, of the oldest block that the optimizer made
    bool training;
    // Sizes and indexes of blocks that may be parameters, gradients and optimizer state.
    pair_list early, gradients, states;
};

const char *roles_name(enum tensor_role role) {
    static const char *const names[TENSOR_ROLE_LIMIT] = {
        [TENSOR_OTHER] = "other",
        [TENSOR_PARAMETER] = "parameters",
        [TENSOR_GRADIENT] = "gradients",
        [TENSOR_OPTIMIZER_STATE] = "optimizer state",
        [TENSOR_ACTIVATION] = "activations",
        [TENSOR_TEMPORARY] = "temporaries",
    };
    return names[role];
}

static enum step_phase birth_phase(const struct block *block, enum site_hint hint) {
    if (hint == HINT_OPTIMIZER)
        return STEP_PHASE_OPTIMIZER;
    if (hint == HINT_BACKWARD)
        return STEP_PHASE_BACKWARD;
    return block->born.phase == STEP_PHASE_NONE && block->module ? STEP_PHASE_FORWARD
                                                                 : block->born.phase;
}

static bool is_before_steps(const struct inference *inference, const struct block *block) {
    return !block->born.step && block->born.time_ns && block->born.time_ns < inference->work_ns;
}

// The first step may be found to start a little way into the first forward pass.
static uint64_t step_of(const struct inference *inference, const struct block *block) {
    bool is_first =
        !block->born.step && block->module && block->born.time_ns < inference->steps.first_ns;
    return is_first ? 1 : block->born.step;
}

static bool dies_in_its_step(const struct block *block) {
    return block->freed.time_ns && block->freed.step == block->born.step && block->born.step;
}

static bool dies_in_its_phase(const struct block *block, enum step_phase phase) {
    return block->freed.time_ns && block->freed.phase == phase &&
           block->freed.step == block->born.step;
}

// A step's results may live on through the next one, until their names are bound again.
static bool is_lasting(const struct inference *inference, const struct block *block) {
    uint64_t step = step_of(inference, block);
    if (block->freed.time_ns && block->freed.step)
        return block->freed.step > step + 1;
    return inference->horizon > step + (step > 1);
}

// State is made in the first update, or with a stack that says so, whenever a parameter first has a
// gradient. What else is born in that phase and stays is the job's own.
static bool is_state(const struct inference *inference, const struct block *block,
                     enum site_hint hint) {
    bool in_progress =
        block->born.step == inference->now && inference->phase == STEP_PHASE_OPTIMIZER;
    if (hint == HINT_NO_OPTIMIZER || dies_in_its_step(block) ||
        dies_in_its_phase(block, STEP_PHASE_OPTIMIZER))
        return false;
    return block->born.step <= inference->first_update || (hint == HINT_OPTIMIZER && !in_progress);
}

static enum tensor_role enlist(pair_list *list, const struct block *block, size_t index,
                               enum tensor_role role) {
    *LIST_ADD(*list) = (struct pair){block->bytes, index};
    return role;
}

// A model that moves to the GPU in the first step looks like that step's forward pass. Such blocks
// start out as what they would otherwise be, and need a matching size to become parameters.
static enum tensor_role first_role(struct inference *inference, size_t index, enum site_hint hint) {
    const struct block *block = &inference->blocks[index];
    enum step_phase phase = birth_phase(block, hint);
    bool lasting = is_lasting(inference, block), first = step_of(inference, block) == 1;

    if (hint == HINT_MODEL)
        return enlist(&inference->early, block, index, TENSOR_PARAMETER);
    if (phase == STEP_PHASE_OPTIMIZER && is_state(inference, block, hint))
        return enlist(&inference->states, block, index, TENSOR_OPTIMIZER_STATE);
    if (phase == STEP_PHASE_OPTIMIZER)
        return lasting ? TENSOR_OTHER : TENSOR_TEMPORARY;
    if (phase == STEP_PHASE_BACKWARD)
        return dies_in_its_phase(block, phase)
                   ? TENSOR_TEMPORARY
                   : enlist(&inference->gradients, block, index, TENSOR_GRADIENT);
    if (phase == STEP_PHASE_FORWARD && first && !dies_in_its_step(block))
        return enlist(&inference->early, block, index, lasting ? TENSOR_OTHER : TENSOR_ACTIVATION);
    if (phase == STEP_PHASE_FORWARD)
        return lasting && block->born.step ? TENSOR_OTHER : TENSOR_ACTIVATION;
    if (!block->born.step && block->freed.step && block->freed.step <= 2 &&
        inference->steps.count > 2)
        return TENSOR_OTHER;
    if (is_before_steps(inference, block) ||
        (first && !dies_in_its_step(block) && (lasting || inference->training)))
        return enlist(&inference->early, block, index, TENSOR_PARAMETER);
    return phase == STEP_PHASE_NONE && block->born.step && !lasting && !inference->training
               ? TENSOR_ACTIVATION
               : TENSOR_OTHER;
}

static bool are_alike(uint64_t a_bytes, uint64_t b_bytes) {
    uint64_t least = lesser(a_bytes, b_bytes);
    return greater(a_bytes, b_bytes) - least <= (least > UNSPLIT_BYTES ? UNSPLIT_BYTES : 0);
}

// Pairs each early block with one of `others`, by size. Both lists are sorted.
static void match(struct inference *inference, const pair_list *early, const pair_list *others) {
    for (size_t i = 0, j = 0; i < early->count && j < others->count;) {
        struct pair a = early->items[i], b = others->items[j];
        bool alike = are_alike(a.key, b.key);
        if (alike)
            inference->matched[a.value] = inference->matched[b.value] = true;
        i += alike || a.key < b.key;
        j += alike || a.key > b.key;
    }
}

struct early_sums {
    uint64_t trained_bytes;               // with a gradient or state
    uint64_t set_up_bytes, set_up_blocks; // without, though made before any work
};

static struct early_sums sum_early(const struct inference *inference) {
    struct early_sums sums = {0};
    for (size_t i = 0; i < inference->early.count; i++) {
        struct pair block = inference->early.items[i];
        if (inference->matched[block.value]) {
            capped_add(&sums.trained_bytes, block.key);
        } else if (inference->roles[block.value] == TENSOR_PARAMETER) {
            capped_add(&sums.set_up_bytes, block.key);
            sums.set_up_blocks++;
        }
    }
    return sums;
}

// In the first backward pass, an activation and its gradient look like a parameter and its own. So
// activations are tried only if no model shows without them.
static void match_early(struct inference *inference) {
    pair_list *early = &inference->early, lasting = {0};
    for (size_t i = 0; i < early->count; i++)
        if (inference->roles[early->items[i].value] != TENSOR_ACTIVATION)
            *LIST_ADD(lasting) = early->items[i];
    match(inference, &lasting, &inference->gradients);
    struct early_sums sums = sum_early(inference);
    if (!sums.trained_bytes && sums.set_up_blocks <= INPUTS_MOST)
        match(inference, early, &inference->gradients);
    match(inference, early, &inference->states);
    free(lasting.items);
}

// Early blocks that are not trained are inputs and buffers, unless they are large and many enough
// to be a frozen model. Halfway through backward, too few gradients exist to tell.
static void settle_early(struct inference *inference, struct origins *origins) {
    struct early_sums sums = sum_early(inference);
    bool told =
        sums.trained_bytes && (inference->states.count || inference->phase != STEP_PHASE_BACKWARD);
    bool frozen = sums.set_up_bytes > sums.trained_bytes && sums.set_up_blocks > INPUTS_MOST;
    bool mostly_trained = told && !frozen, moved_late = !sums.set_up_blocks && !told;
    for (size_t i = 0; i < inference->early.count; i++) {
        size_t index = inference->early.items[i].value;
        enum tensor_role *role = &inference->roles[index];
        bool is_model = inference->matched[index] ||
                        origins_of(origins, inference->blocks[index].stack).hint == HINT_MODEL;
        if (is_model || (*role == TENSOR_OTHER && moved_late))
            *role = TENSOR_PARAMETER;
        else if (*role == TENSOR_PARAMETER && mostly_trained)
            *role = TENSOR_OTHER;
    }
}

// What backward made and no parameter accounts for is its scratch space, or a library's workspace.
static void settle_gradients(struct inference *inference) {
    for (size_t i = 0; inference->early.count && i < inference->gradients.count; i++) {
        size_t index = inference->gradients.items[i].value;
        const struct block *block = &inference->blocks[index];
        bool current =
            block->born.step == inference->now && inference->phase == STEP_PHASE_BACKWARD;
        if (!inference->matched[index])
            inference->roles[index] = current ? TENSOR_TEMPORARY : TENSOR_OTHER;
    }
}

static void survey(struct inference *inference, const struct snapshot *snapshot,
                   struct origins *origins) {
    for (size_t i = 0; i < snapshot->blocks.list.count; i++) {
        const struct block *block = &inference->blocks[i];
        enum step_phase phase = birth_phase(block, origins_of(origins, block->stack).hint);
        inference->training |= phase == STEP_PHASE_BACKWARD || phase == STEP_PHASE_OPTIMIZER ||
                               block->freed.phase == STEP_PHASE_BACKWARD;
        inference->now = greater(inference->now, block->born.step);
        inference->horizon =
            greater(inference->horizon, greater(inference->now, block->freed.step));
        if (phase == STEP_PHASE_OPTIMIZER && block_is_tensor(block) && !dies_in_its_step(block))
            inference->first_update = lesser(inference->first_update, block->born.step);
        bool in_work = block_is_tensor(block) && (block->born.step || phase == STEP_PHASE_FORWARD);
        if (in_work && block->born.time_ns &&
            (!inference->work_ns || block->born.time_ns < inference->work_ns))
            inference->work_ns = block->born.time_ns;
    }
}

// Takes a block of that size from the first step or before it out of the list: the oldest that came
// after `after_ns`, or if that is 0 the youngest. Gives its time of birth, or 0.
static uint64_t drop_workspace(struct inference *inference, pair_list *list, uint64_t bytes,
                               uint64_t after_ns) {
    struct pair *found = NULL;
    uint64_t found_ns = 0;
    LIST_EACH (struct pair, item, *list) {
        const struct block *block = &inference->blocks[item->value];
        uint64_t born_ns = block->born.time_ns;
        if (item->key != bytes || block->born.step > 1 || block->freed.time_ns ||
            born_ns < after_ns || (found && (after_ns ? born_ns > found_ns : born_ns < found_ns)))
            continue;
        found = item;
        found_ns = born_ns;
    }
    if (!found)
        return 0;
    inference->roles[found->value] = TENSOR_OTHER;
    *found = list->items[--list->count];
    return found_ns;
}

// Forward's and backward's would otherwise pass for a parameter and its gradient.
static void drop_workspaces(struct inference *inference, const struct record_device *device) {
    uint64_t bytes =
        device && device->major >= HOPPER_MAJOR ? HOPPER_WORKSPACE_BYTES : WORKSPACE_BYTES;
    drop_workspace(inference, &inference->gradients, bytes, 0);
    uint64_t first_product_ns = drop_workspace(inference, &inference->early, bytes, 0);
    if (first_product_ns)
        drop_workspace(inference, &inference->early, LT_WORKSPACE_BYTES, first_product_ns);
}

static void sort_by_size(struct inference *inference) {
    pair_list scratch = {0};
    pairs_sort(&inference->early, &scratch);
    pairs_sort(&inference->gradients, &scratch);
    pairs_sort(&inference->states, &scratch);
    free(scratch.items);
}

enum role_basis roles_infer(const struct snapshot *snapshot, struct origins *origins,
                            struct step_signs steps, enum tensor_role *roles) {
    size_t count = snapshot->blocks.list.count;
    struct inference inference = {.blocks = snapshot->blocks.list.items,
                                  .roles = roles,
                                  .now = snapshot->at.step,
                                  .first_update = UINT64_MAX,
                                  .steps = steps,
                                  .work_ns = steps.first_ns,
                                  .phase = snapshot->at.phase};
    survey(&inference, snapshot, origins);
    bool has_history =
        inference.now > 1 || (inference.work_ns && inference.work_ns <= snapshot->at.time_ns);
    if (!inference.training && (!has_history || steps.doubtful))
        return BASIS_NONE;
    inference.matched = heap_zeroed(count, sizeof *inference.matched);
    for (size_t i = 0; i < count; i++)
        if (block_is_tensor(&inference.blocks[i]))
            roles[i] =
                first_role(&inference, i, origins_of(origins, inference.blocks[i].stack).hint);
    drop_workspaces(&inference, catalog_device(&origins->trace->catalog, snapshot->device));
    sort_by_size(&inference);
    match_early(&inference);
    settle_early(&inference, origins);
    settle_gradients(&inference);
    free(inference.matched);
    free(inference.early.items);
    free(inference.gradients.items);
    free(inference.states.items);
    return inference.training ? BASIS_PHASES : BASIS_STEPS;
}
