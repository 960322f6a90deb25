// Makes each of UBSan's reports a finding, but for NULL + 0. That is the end of an empty list; C2y
// defines it, and this clang has no flag that allows it alone.
#include <stdlib.h>
#include <string.h>

void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
                                     unsigned *line, unsigned *column, char **address);
void __sanitizer_report_error_summary(const char *summary);

void __ubsan_on_report(void) {
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    if (strcmp(kind, "nullptr-with-offset") == 0)
        return;
    __sanitizer_report_error_summary(message);
    abort();
}
