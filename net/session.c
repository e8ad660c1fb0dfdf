#include "session.h"

enum { KEPT_BUFFER_BYTES = 256 << 10 };

static pawl_status take_hello(session *self, reader *from) {
    const uint64_t magic = read_number(from, 4);
    const uint64_t version = read_number(from, 4);
    if (from->ran_out || magic != PAWL_WIRE_MAGIC || from->left > PAWL_MAX_CREDENTIAL_BYTES) {
        return pawl_fail(PAWL_INVALID, "the hello is malformed");
    }
    if (version != PAWL_WIRE_VERSION) {
        return pawl_fail(PAWL_INVALID,
                         "the server speaks version %d of the protocol, and the client version %u",
                         PAWL_WIRE_VERSION, (unsigned)version);
    }
    pawl_client client = {0};
    const pawl_status status = pawl_hub_join(self->hub, from->at, from->left, &client);
    if (status != PAWL_OK) {
        /* The hub's own message is for the operator. */
        return pawl_fail(status, status == PAWL_DENIED
                                     ? "not admitted"
                                     : "the server is full, for all or for this account");
    }
    self->client = client;
    self->max_request_bytes = pawl_hub_max_request_bytes(self->hub);
    return PAWL_OK;
}

static pawl_status take_request(const session *self, reader *from) {
    const uint32_t type = (uint32_t)read_number(from, 2);
    const uint64_t sequence = read_number(from, 8);
    if (from->ran_out) {
        return pawl_fail(PAWL_INVALID, "a request is cut short");
    }
    const pawl_status status =
        pawl_hub_submit(self->hub, self->client, type, sequence, from->at, from->left);
    /* The hub tells the client of these itself. */
    const bool is_told = status == PAWL_DENIED || status == PAWL_LIMIT || status == PAWL_NOT_FOUND;
    return is_told ? PAWL_OK : status;
}

static pawl_status take_message(session *self, reader *from) {
    read_bytes(from, 4);
    const uint64_t kind = read_number(from, 1);
    if (self->client.id == 0) {
        return kind == PAWL_MESSAGE_HELLO
                   ? take_hello(self, from)
                   : pawl_fail(PAWL_INVALID, "the first message must be a hello");
    }
    if (kind == PAWL_MESSAGE_HEARTBEAT && from->left == 0) {
        return PAWL_OK;
    }
    return kind == PAWL_MESSAGE_REQUEST
               ? take_request(self, from)
               : pawl_fail(PAWL_INVALID, "only requests and heartbeats may follow the hello");
}

/* Only a client that has been admitted can make the server hold a long message. */
static size_t longest_message(const session *self) {
    const size_t request = self->client.id != 0 ? REQUEST_HEAD_BYTES + self->max_request_bytes : 0;
    const size_t needed = request > SHORT_MESSAGE_BYTES ? request : SHORT_MESSAGE_BYTES;
    return needed < self->max_message_bytes ? needed : self->max_message_bytes;
}

pawl_status session_receive(session *self, const void *bytes, size_t size) {
    if (!buffer_add(&self->received, bytes, size)) {
        return pawl_fail(PAWL_NO_MEMORY, "the server is out of memory");
    }
    reader message;
    pawl_status status;
    while ((status = buffer_next_message(&self->received, longest_message(self), &message)) ==
           PAWL_OK) {
        PAWL_TRY(take_message(self, &message));
    }
    if (buffer_size(&self->received) == 0 && self->received.capacity > KEPT_BUFFER_BYTES) {
        buffer_free(&self->received);
    }
    return status == PAWL_NOT_FOUND ? PAWL_OK
                                    : pawl_fail(PAWL_INVALID, "a message's size is out of range");
}

void session_end(session *self) {
    if (self->client.id != 0) {
        pawl_hub_leave(self->hub, self->client);
        self->client.id = 0;
    }
    buffer_free(&self->received);
}
