// Parses the arguments into statements, and runs them.
#include "tests/scenarios/script/script.h"

static const struct verb *const verb_lists[] = {
    flow_verbs,  process_verbs, cuda_verbs,   memory_verbs, nvtx_verbs, flag_verbs,
    fault_verbs, tool_verbs,    tensor_verbs, nccl_verbs,   NULL};

static _Noreturn void refuse(const char *problem, const char *word) {
    fprintf(stderr, "script: %s%s\n", problem, word);
    for (const struct verb *const *list = verb_lists; *list; list++)
        for (const struct verb *verb = *list; verb->name; verb++)
            fprintf(stderr, "  %s %s\n", verb->name, verb->form);
    _exit(JOB_FAILED);
}

static const struct verb *find_verb(const char *name) {
    for (const struct verb *const *list = verb_lists; *list; list++)
        for (const struct verb *verb = *list; verb->name; verb++)
            if (strcmp(verb->name, name) == 0)
                return verb;
    refuse("unknown verb ", name);
}

static char *take(char ***cursor, const struct verb *verb) {
    if (!**cursor)
        refuse("too few words for ", verb->name);
    return *(*cursor)++;
}

static struct statement *parse_block(char ***cursor);

// NOLINTNEXTLINE(misc-no-recursion): blocks nest
static void parse_statement(char ***cursor, struct statement *statement) {
    statement->verb = find_verb(*(*cursor)++);
    statement->words = *cursor;
    for (const char *form = statement->verb->form; *form; form += strspn(form, " ")) {
        const char *word = take(cursor, statement->verb);
        if (*form == '[') {
            if (strcmp(word, "[") != 0)
                refuse("expected [ before ", word);
            statement->block = parse_block(cursor);
            take(cursor, statement->verb);
        }
        form += strcspn(form, " ");
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static struct statement *parse_block(char ***cursor) {
    struct statement *first = NULL;
    for (struct statement **end = &first; **cursor && strcmp(**cursor, "]") != 0;
         end = &(*end)->next) {
        EXPECT(*end = calloc(1, sizeof **end));
        parse_statement(cursor, *end);
    }
    return first;
}

void script_run(const struct statement *first) {
    for (const struct statement *statement = first; statement; statement = statement->next)
        statement->verb->run(statement);
}

int main(int argc, char **argv) {
    static struct statement *volatile program; // in sight of the leak checker
    if (argc < 2)
        refuse("usage: script VERB...", "");
    char **cursor = argv + 1;
    program = parse_block(&cursor);
    if (*cursor)
        refuse("unmatched ", *cursor);
    setvbuf(stdout, NULL, _IOLBF, 0);
    script_run(program);
    const char *status = getenv("SCRIPT_STATUS");
    return status ? (int)strtol(status, NULL, 10) : 0;
}
