#include "trace/cli/prometheus.h"

#include "trace/analysis/words.h"
#include "trace/cli/peer_view.h"

#include <inttypes.h>
#include <string.h>

// A figure of each process. Where it is unknown there is no series.
static const struct figure {
    const char *name, *type, *help;
    size_t offset; // of a struct maybe in the view
} figures[] = {
    {"steps_total", "counter", "Steps that the process has finished.",
     offsetof(struct peer_view, steps)},
    {"typical_step_seconds", "gauge", "The median time of recent steps.",
     offsetof(struct peer_view, typical_ns)},
    {"since_step_seconds", "gauge", "The time since the last step ended.",
     offsetof(struct peer_view, since_step_ns)},
    {"allocated_bytes", "gauge", "GPU memory that the framework, or else CUDA, has handed out.",
     offsetof(struct peer_view, allocated_bytes)},
    {"reserved_bytes", "gauge", "GPU memory that the framework holds, or else CUDA's allocations.",
     offsetof(struct peer_view, reserved_bytes)},
    {"peak_allocated_bytes", "gauge", "The most GPU memory that was allocated so far.",
     offsetof(struct peer_view, peak_allocated_bytes)},
};

static void begin_family(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP gpushim_%s %s\n# TYPE gpushim_%s %s\n", name, help, name, type);
}

// The value is printable, so it is UTF-8 and has no line break.
static void put_label(FILE *out, const char *name, const char *printable) {
    fprintf(out, ",%s=\"", name);
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            putc('\\', out);
        putc(*at, out);
    }
    putc('"', out);
}

// Rank, host and pid can all repeat, in containers or after an exec; `process` never does.
static void begin_series(FILE *out, const char *name, const struct peers *peers,
                         const struct peer *peer) {
    fprintf(out, "gpushim_%s{run=\"%s\"", name, peers->run.id.data);
    if (peer->rank.known)
        fprintf(out, ",rank=\"%" PRIu64 "\"", peer->rank.value);
    if (peer->host)
        put_label(out, "host", peer->host);
    put_label(out, "process", peer->key);
}

static void write_figure(FILE *out, const struct peers *peers, const struct figure *figure) {
    begin_family(out, figure->name, figure->type, figure->help);
    EACH_PEER (peer, peers) {
        struct peer_view view = peer_view_of(peer);
        struct maybe number;
        memcpy(&number, (const char *)&view + figure->offset, sizeof number);
        if (!number.known)
            continue;
        begin_series(out, figure->name, peers, peer);
        if (strstr(figure->name, "_seconds"))
            fprintf(out, "} %" PRIu64 ".%09" PRIu64 "\n", number.value / SECOND_NS,
                    number.value % SECOND_NS);
        else
            fprintf(out, "} %" PRIu64 "\n", number.value);
    }
}

static void write_word(FILE *out, const char *name, const struct peers *peers,
                       const struct peer *peer, const char *word, bool holds) {
    begin_series(out, name, peers, peer);
    put_label(out, name, word);
    fprintf(out, "} %d\n", holds);
}

static void write_words(FILE *out, const struct peers *peers) {
    begin_family(out, "state", "gauge", "1 for the state that the process is in, else 0.");
    EACH_PEER (peer, peers) {
        enum peer_condition condition = peer_view_of(peer).condition;
        for (enum peer_condition each = 0; each < CONDITION_LIMIT; each++)
            write_word(out, "state", peers, peer, peer_condition_word(each), each == condition);
    }
    begin_family(out, "activity", "gauge", "1 for what the profiler is doing, else 0.");
    EACH_PEER (peer, peers) {
        enum peer_activity activity = peer_view_of(peer).activity;
        for (enum peer_activity each = 0; each < ACTIVITY_UNKNOWN && activity != ACTIVITY_UNKNOWN;
             each++)
            write_word(out, "activity", peers, peer, peer_activity_word(each), each == activity);
    }
    begin_family(out, "stage", "gauge", "1 for the stage of the latest step, else 0.");
    EACH_PEER (peer, peers) {
        const char *stage = peer_view_of(peer).stage;
        for (enum stage each = STAGE_PREFILL; each < STAGE_LIMIT && stage; each++)
            write_word(out, "stage", peers, peer, words_stage(each),
                       strcmp(words_stage(each), stage) == 0);
    }
}

void prometheus_write(FILE *out, const struct peers *peers) {
    if (peers->run.world_size.value) {
        begin_family(out, "expected_ranks", "gauge", "How many ranks the launcher said it starts.");
        fprintf(out, "gpushim_expected_ranks{run=\"%s\"} %" PRIu64 "\n", peers->run.id.data,
                peers->run.world_size.value);
    }
    write_words(out, peers);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        write_figure(out, peers, &figures[i]);
}
