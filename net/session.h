/* Turns the bytes that one client sends into calls of the hub. It knows nothing of sockets. */
#ifndef PAWL_NET_SESSION_H
#define PAWL_NET_SESSION_H

#include "bytes.h"

#include <pawl/clients.h>

typedef struct session {
    pawl_hub *hub;
    size_t max_message_bytes;
    pawl_client client; /* null until it is admitted */
    buffer received;
} session;

/* Any failure is the session's last, with a message that is fit for the client: PAWL_INVALID for
 * what is malformed, and otherwise what the hub said to its hello. */
pawl_status session_receive(session *talk, const void *bytes, size_t size);
/* Leaves the hub. A second call does nothing. */
void session_end(session *talk);

#endif
