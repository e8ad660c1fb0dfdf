/* Turns the bytes that one client sends into calls of the hub. It knows nothing of sockets. */
#ifndef PAWL_NET_SESSION_H
#define PAWL_NET_SESSION_H

#include "bytes.h"

#include <pawl/clients.h>

typedef struct session {
    pawl_hub *hub;
    size_t max_message_bytes;
    size_t max_request_bytes; /* as the hub has it, once the client is admitted */
    pawl_client client;       /* null until it is admitted */
    buffer received;
} session;

/* Handles bytes from the client. Any failure ends the session, and leaves a message that may be
 * sent to the client. The status is PAWL_INVALID for malformed input, and otherwise says why the
 * client could not be served. */
pawl_status session_receive(session *self, const void *bytes, size_t size);
/* Leaves the hub. A second call does nothing. */
void session_end(session *self);

#endif
