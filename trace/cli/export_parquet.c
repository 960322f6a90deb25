#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/ranks.h"
#include "trace/export/output.h"
#include "trace/export/tables/parquet.h"

#include <string.h>
#include <sys/stat.h>

static void require_folder(const char *path) {
    struct stat status;
    if (!path || !*path || strcmp(path, "-") == 0 ||
        (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)))
        fail("-f parquet needs -o FOLDER, since each table is a folder of files");
    output_check_link(path);
}

int export_parquet(const struct options *options) {
    const char *folder = options->export_path;
    require_folder(folder);
    struct parquet *parquet = parquet_start(options->python ? options->python : "python3");
    struct reading reading;
    reading_start(&reading, options);
    ranks_align(&reading);
    struct text run = options->run_id ? text_of(options->run_id) : reading.run.id;
    size_t count = reading.run.processes.count;
    for (size_t i = 0; reading_next(&reading); i++)
        parquet_write(parquet, folder, run, &reading.run.processes.items[i],
                      (struct table_source){.trace = reading.trace,
                                            .selection = &reading.selection,
                                            .notes = &reading.own_notes});
    parquet_stop(parquet);
    char *printable = text_printable(text_of(folder));
    printf("wrote the tables of %s to %s\n", words_counted(count, "process").text, printable);
    free(printable);
    sheet_warn(&reading.notes, count);
    reading_stop(&reading);
    return STATUS_DONE;
}
