/* Messages that are put together by hand, from the description in wire.h. */
#ifndef PAWL_TESTS_NET_MESSAGE_H
#define PAWL_TESTS_NET_MESSAGE_H

#include "support/check.h"

#include <pawl/net/mirror.h>

typedef struct message {
    uint8_t bytes[8192];
    size_t size;
} message;

message begin_message(pawl_message_kind kind);
/* Each of these keeps the header's size right. */
void add_bytes(message *to, const void *bytes, size_t size);
void add_number(message *to, uint64_t number, size_t size);
void add_text(message *to, const char *text);

message hello_message(uint32_t magic, uint32_t version, const char *credentials);
message request_message(uint16_t type, uint64_t sequence, const void *value, size_t size);

/* As assert_status, for pawl_client. */
#define assert_client(expected, call) check_client_status(expected, call, #call, __LINE__)
void check_client_status(pawl_status expected, pawl_status actual, const char *call, int line);

#endif
