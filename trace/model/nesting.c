#include "trace/model/nesting.h"

#include <string.h>

enum { OPEN_LIMIT = 1 << 14, VOTES_LIMIT = 256 };

void nesting_init(struct nesting *nesting, const struct catalog *catalog, struct paths *paths) {
    *nesting = (struct nesting){.catalog = catalog, .paths = paths};
    *LIST_ADD(nesting->slots) = (struct open_scope){.until_ns = FOREVER, .lane = UINT32_MAX};
}

void nesting_free(struct nesting *nesting) {
    free(nesting->slots.items);
    free(nesting->vacant.items);
    free(nesting->ends.items);
    free(nesting->cut.items);
    free(nesting->lanes.items);
    idmap_free(&nesting->threads);
}

static uint32_t lane_of(struct nesting *nesting, uint32_t thread) {
    size_t index = idmap_add(&nesting->threads, thread);
    if (index == nesting->lanes.count) {
        struct text name = catalog_thread_name(nesting->catalog, thread);
        LIST_ADD(nesting->lanes)->autograd = name.data && strstr(name.data, "pt_autograd");
    }
    return (uint32_t)index;
}

// An operator that the leader happens to be in is not what waits for the backward pass.
static uint32_t top_of(const struct nesting *nesting, uint32_t lane, bool backward) {
    const struct thread_lane *own = &nesting->lanes.items[lane];
    if (own->top || !(backward || own->autograd) || !nesting->votes)
        return own->top;
    const struct open_scope *slots = nesting->slots.items;
    uint32_t slot = nesting->lanes.items[nesting->leader].top;
    while (slots[slot].scope.kind == PATH_OPERATOR || slots[slot].backward)
        slot = slots[slot].parent_slot;
    return slot;
}

// A majority vote that forgets, so that a thread which only feeds data does not take the lead.
static void vote(struct nesting *nesting, uint32_t lane) {
    if (!nesting->votes)
        nesting->leader = lane;
    if (lane != nesting->leader)
        nesting->votes--;
    else if (nesting->votes < VOTES_LIMIT)
        nesting->votes++;
}

uint32_t nesting_around(struct nesting *nesting, uint32_t thread, bool launches_kernel) {
    uint32_t lane = lane_of(nesting, thread), slot = top_of(nesting, lane, false);
    if (launches_kernel && !nesting->lanes.items[lane].autograd &&
        !nesting->slots.items[slot].backward)
        vote(nesting, lane);
    return slot;
}

static uint32_t vacant_slot(struct nesting *nesting) {
    if (nesting->vacant.count)
        return nesting->vacant.items[--nesting->vacant.count];
    LIST_RESERVE(nesting->slots, nesting->slots.count + 1);
    return (uint32_t)nesting->slots.count++;
}

uint32_t nesting_enter(struct nesting *nesting, const struct scope *scope) {
    uint32_t lane = lane_of(nesting, scope->thread), above = top_of(nesting, lane, scope->backward);
    uint32_t outer = nesting->slots.items[above].path, path = outer;
    if (nesting->slots.items[above].depth < NESTING_DEPTH_LIMIT && nesting->ends.count < OPEN_LIMIT)
        path = paths_child(nesting->paths, outer, scope->kind, scope->word, scope->detail);
    if (path == outer) {
        nesting->left_out++;
        return NO_SLOT;
    }
    uint32_t slot = vacant_slot(nesting);
    const struct open_scope *parent = &nesting->slots.items[above];
    bool async = scope->kind == PATH_ASYNC;
    bool operates = scope->kind == PATH_OPERATOR || scope->kind == PATH_AUTOGRAD;
    struct open_scope *open = &nesting->slots.items[slot];
    *open = (struct open_scope){
        .scope = *scope,
        .until_ns = async ? scope->end_ns : lesser(scope->end_ns, parent->until_ns),
        .path = path,
        .parent_slot = async ? NO_SLOT : above,
        .lane = lane,
        .depth = parent->depth + 1,
        .inputs = operates ? scope->inputs : parent->inputs,
        .backward = scope->backward || parent->backward,
    };
    if (!async)
        nesting->lanes.items[lane].top = slot;
    queue_add(&nesting->ends, (struct turn){open->until_ns, UINT32_MAX - open->depth, slot});
    return slot;
}

uint32_t nesting_leave(struct nesting *nesting) {
    uint32_t slot = queue_take(&nesting->ends).value;
    const struct open_scope *open = &nesting->slots.items[slot];
    bool borrowed = nesting->slots.items[open->parent_slot].lane != open->lane;
    if (open->scope.kind != PATH_ASYNC)
        nesting->lanes.items[open->lane].top = borrowed ? NO_SLOT : open->parent_slot;
    if (open->scope.end_ns > open->until_ns)
        *LIST_ADD(nesting->cut) = open->scope;
    *LIST_ADD(nesting->vacant) = slot;
    return slot;
}
