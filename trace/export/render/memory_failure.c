// A failed allocation, as text.
#include "trace/export/render/memory.h"

#include "trace/export/render/screen.h"
#include "trace/export/render/shorten.h"
#include "trace/model/demangle.h"

#include <string.h>

enum { HOLDERS_SHOWN = 3, KERNEL_COLUMNS = 38 };

static void print_headline(FILE *out, const struct failures *failures, uint64_t failed_processes,
                           size_t processes) {
    const struct failure *failure = &failures->last;
    struct sentence sentence = {0};
    sentence_add(&sentence, "OUT OF MEMORY on %s", render_device(failure->device).text);
    if (processes > 1)
        sentence_add(&sentence, " of rank %s", words_maybe(words_count, failure->rank).text);
    render_when(&sentence, failure->step, failure->phase);
    if (failures->count > 1)
        sentence_add(&sentence, ", the last of %s", words_counted(failures->count, "time").text);
    if (failed_processes > 1)
        sentence_add(&sentence, "; also in %s",
                     words_counted(failed_processes - 1, "other process").text);
    if (failure->steps_after)
        sentence_add(&sentence, "; the job went on for %s",
                     words_counted(failure->steps_after, "more step").text);
    else if (failure->lived_ns.known)
        sentence_add(&sentence, "; the process ended %s later",
                     words_time(failure->lived_ns.value).text);
    screen_wrap(out, "", 0, sentence.text);
}

static void print_request(FILE *out, const struct failure *failure) {
    struct sentence sentence = {0};
    sentence_add(&sentence, "for %s",
                 failure->bytes.known ? words_bytes(failure->bytes.value).text : "an unknown size");
    if (failure->api.data && !failure->raised)
        sentence_add(&sentence, " by %.60s", failure->api.data);
    if (failure->site.line.data && (failure->site.has_lines || !failure->raised))
        sentence_add(&sentence, " at %.120s", failure->site.line.data);
    if (failure->module.data)
        sentence_add(&sentence, ", in module %.80s", failure->module.data);
    if (failure->free_bytes.known)
        sentence_add(&sentence, "; %s was free", words_bytes(failure->free_bytes.value).text);
    if (failure->free_bytes.known && failure->total_bytes.known)
        sentence_add(&sentence, " of %s", words_bytes(failure->total_bytes.value).text);
    screen_say(out, "Asked", "%s", sentence.text);
}

static void add_largest(struct sentence *sentence, const holder_list *groups) {
    size_t shown = 0;
    for (size_t i = 0; i < lesser(groups->count, HOLDERS_SHOWN); i++)
        if (groups->items[i].name.data)
            sentence_add(sentence, "%s%.40s %s", shown++ ? ", " : " (", groups->items[i].name.data,
                         words_bytes(groups->items[i].bytes).text);
    if (shown)
        sentence_add(sentence, ")");
}

static void print_holders(FILE *out, const struct holding *holding) {
    const struct account *account = &holding->account;
    struct sentence sentence = {0};
    render_part(&sentence, account->allocated_bytes, "in tensors");
    add_largest(&sentence, &holding->groups[HELD_BY_ROLE]);
    render_part(&sentence, account->unused_bytes, "reserved but unused");
    render_part(&sentence, account->cuda_bytes,
                holding->of_tensors ? "in other CUDA allocations" : "in CUDA allocations");
    add_largest(&sentence, &account->owners);
    render_part(&sentence, account->context_bytes, "by the context and libraries");
    render_part(&sentence, account->others_bytes, "by other processes and the driver");
    render_part(&sentence, account->unexplained_bytes,
                "by the context, libraries and other processes");
    if (!*sentence.text)
        render_part(&sentence, known(holding->bytes), "pinned");
    screen_say(out, "Held", "%s",
               !holding->known  ? "unknown: the trace lacks that listing"
               : *sentence.text ? sentence.text
                                : "nothing by this process");
}

static const char *advice_on_full(const struct failure *failure) {
    const holder_list *roles = &failure->holding.groups[HELD_BY_ROLE];
    struct text largest = roles->count ? roles->items[0].name : text_of(NULL);
    if (failure->growth.leaks.count)
        return "mending the leak above; a kept tensor also keeps its graph, unless it is detached.";
    if (text_is(largest, roles_name(TENSOR_ACTIVATION)))
        return "a smaller batch, activation checkpointing, or no_grad where nothing is trained.";
    if (text_is(largest, roles_name(TENSOR_OPTIMIZER_STATE)))
        return "an optimizer with less state, or sharding it over more GPUs.";
    if (text_is(largest, roles_name(TENSOR_PARAMETER)) ||
        text_is(largest, roles_name(TENSOR_GRADIENT)))
        return "a narrower data type, or sharding the model over more GPUs.";
    return "a smaller batch or problem, or freeing what is no longer needed.";
}

static void print_fragments(FILE *out, const struct account *account) {
    struct sentence sentence = {0};
    if (account->largest_gap_bytes.known)
        sentence_add(&sentence, ", the largest of %s",
                     words_bytes(account->largest_gap_bytes.value).text);
    screen_say(out, "Why", "fragmentation: the %s that is reserved but unused is in pieces%s",
               words_bytes(account->unused_bytes.value).text, sentence.text);
}

static void print_cause(FILE *out, const struct failure *failure) {
    static const struct {
        const char *why, *advice;
    } causes[] = {
        [CAUSE_TOO_LARGE] = {"that is more than the whole GPU has",
                             "checking the shapes that led to this size."},
        [CAUSE_LIMIT] =
            {"the framework refused by itself, at a limit for this process; no CUDA call failed",
             "raising or removing the limit (torch.cuda.set_per_process_memory_fraction)."},
        [CAUSE_FRAGMENTED] = {NULL, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
        [CAUSE_OTHERS] = {"other processes hold more of this GPU than this one does",
                          "another GPU, or ending what `nvidia-smi` lists on this one."},
    };
    const char *advice = causes[failure->cause].advice;
    if (failure->growth.leaks.count)
        render_leak(out, &failure->growth.leaks.items[0]);
    if (failure->cause == CAUSE_FRAGMENTED)
        print_fragments(out, &failure->holding.account);
    else if (causes[failure->cause].why)
        screen_say(out, "Why", "%s", causes[failure->cause].why);
    screen_say(out, "Try", "%s%s",
               advice && !failure->growth.leaks.count ? advice : advice_on_full(failure),
               failure->holding.has_lines || failure->growth.leaks.count
                   ? ""
                   : " GPUSHIM_RECORD=+stacks names the lines.");
}

void render_failure(FILE *out, const struct failures *failures, uint64_t failed_processes,
                    size_t processes) {
    print_headline(out, failures, failed_processes, processes);
    print_request(out, &failures->last);
    print_holders(out, &failures->last.holding);
    print_cause(out, &failures->last);
}

static void print_call(FILE *out, const struct recent_call *call) {
    char *api = screen_clip(call->api, 28);
    fprintf(out, "  %8s  %-*s", words_time(call->before_ns).text,
            call->name.data || recent_call_bytes(call).known ? 30 : 0, api);
    free(api);
    if (call->name.data) {
        struct text name = demangle(call->name);
        char **shorts = shorten_names(&name, 1, KERNEL_COLUMNS);
        fputs(shorts[0], out);
        free(shorts[0]);
        free(shorts);
        free((char *)name.data);
    } else if (recent_call_bytes(call).known) {
        fputs(words_bytes(call->amount).text, out);
    }
    putc('\n', out);
}

void render_failure_in_depth(FILE *out, const struct failure *failure, size_t top) {
    if (failure->holding.known) {
        fputs("\nLive when it failed\n", out);
        render_holding(out, &failure->holding, top);
    }
    if (failure->calls.count)
        fprintf(out, "\n  %8s  %s\n", "before", "last calls");
    for (size_t i = 0; i < failure->calls.count; i++)
        print_call(out, &failure->calls.items[i]);
}

void render_retries(FILE *out, const char *label, uint64_t retries) {
    if (retries)
        screen_say(out, label, "%s succeeded only on a retry, after the cache was emptied",
                   words_counted(retries, "allocation").text);
}
