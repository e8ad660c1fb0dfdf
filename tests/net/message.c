#include "message.h"

#include <string.h>

message begin_message(pawl_message_kind kind) {
    message begun = {.size = 4};
    add_number(&begun, kind, 1);
    return begun;
}

void add_bytes(message *to, const void *bytes, size_t size) {
    assert_true(size <= sizeof to->bytes - to->size);
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
    memcpy(to->bytes, &to->size, 4);
}

void add_number(message *to, uint64_t number, size_t size) {
    add_bytes(to, &number, size);
}

void add_text(message *to, const char *text) {
    add_number(to, strlen(text), 1);
    add_bytes(to, text, strlen(text));
}

message hello_message(uint32_t magic, uint32_t version, const char *credentials) {
    message hello = begin_message(PAWL_MESSAGE_HELLO);
    add_number(&hello, magic, 4);
    add_number(&hello, version, 4);
    add_bytes(&hello, credentials, strlen(credentials));
    return hello;
}

message request_message(uint16_t type, uint64_t sequence, const void *value, size_t size) {
    message request = begin_message(PAWL_MESSAGE_REQUEST);
    add_number(&request, type, 2);
    add_number(&request, sequence, 8);
    add_bytes(&request, value, size);
    return request;
}

void check_client_status(pawl_status expected, pawl_status actual, const char *call, int line) {
    if (actual != expected || (actual != PAWL_OK && pawl_client_last_error()[0] == '\0')) {
        fail_msg("line %d: %s gave \"%s\", not \"%s\": %s", line, call, pawl_status_name(actual),
                 pawl_status_name(expected), pawl_client_last_error());
    }
}
