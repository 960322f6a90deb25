// Requests and replies. What was understood must be written so that it is understood again.
#include "tests/fuzz/fuzz.h"
#include "trace/common/message.h"

#include <string.h>

#define KEY "00112233445566aa"

static char first[MESSAGE_TEXT_BYTES], second[MESSAGE_TEXT_BYTES];

static void try_request(char *line) {
    static struct message_request request;
    if (!message_read_request(line, KEY, &request) || request.verb == VERB_UNKNOWN)
        return;
    message_write_request(&request, first);
    char *again = heap_printf("%s" KEY ",", first);
    EXPECT(message_read_request(again, KEY, &request));
    message_write_request(&request, second);
    EXPECT(strcmp(first, second) == 0);
    free(again);
}

static void try_reply(char *text) {
    static struct message_reply reply;
    if (!message_read_reply(text, &reply))
        return;
    message_write_reply(&reply, first);
    memcpy(second, first, sizeof second);
    EXPECT(message_read_reply(second, &reply));
    message_write_reply(&reply, second);
    EXPECT(strcmp(first, second) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = heap_copy((const char *)data, size), *line = heap_printf("%s to=" KEY, text);
    try_request(line);
    try_reply(text);
    free(line);
    free(text);
    return 0;
}
