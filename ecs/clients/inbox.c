/* Checks the requests that transports submit, and queues them in their sessions' inboxes. */
#include "ecs/clients/hub.h"

/* In an inbox longer than this, adjacent refusals are merged even if their reasons differ. They
 * then share the first one's reason. */
enum { SHORT_INBOX_BYTES = 64 * sizeof(inbox_entry) };

static pawl_status check_request(const pawl_hub *hub, uint32_t type, const void *request,
                                 size_t size, uint8_t *clean) {
    if (type >= hub->options.request_count) {
        return FAIL(PAWL_INVALID, "there is no request type %u", type);
    }
    const request_kind *kind = &hub->kinds[type];
    PAWL_TRY(
        request_check(&kind->layout, kind->contents_bytes, request, request != NULL ? size : 0));
    value_clean(&kind->layout, request, clean);
    return kind->is_valid == NULL || kind->is_valid(hub->options.user, clean)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "request \"%s\" is not valid", kind->layout.name);
}

static pawl_status add_entry(const pawl_hub *hub, session *from, inbox_entry added,
                             const void *value) {
    ASSERT_LOCKED(&from->mutex);
    ASSERT(added.sequence > from->last_sequence);
    uint8_t *at = buffer_extend(hub->os, &from->inbox, sizeof added + round_up(added.size, 8));
    if (at == NULL) {
        return FAIL_MEMORY();
    }
    from->last_entry = (size_t)(at - from->inbox.data);
    memcpy(at, &added, sizeof added);
    memcpy(at + sizeof added, value, added.size);
    from->last_sequence = added.sequence;
    return PAWL_OK;
}

/* Records a refusal for the client, and returns it as a failure. The caller holds
 * the session's mutex. */
static pawl_status refuse(pawl_hub *hub, session *from, uint32_t why, uint64_t sequence) {
    ASSERT_LOCKED(&from->mutex);
    inbox_entry *last =
        from->inbox.size > 0 ? (inbox_entry *)(from->inbox.data + from->last_entry) : NULL;
    if (last != NULL && last->type >= REFUSED_ROLE &&
        (last->type == why || from->inbox.size > SHORT_INBOX_BYTES)) {
        from->last_sequence = last->last_sequence = sequence;
    } else {
        PAWL_TRY(add_entry(hub, from, (inbox_entry){sequence, sequence, why, 0}, ""));
    }
    atomic_fetch_add_explicit(&hub->requests_refused, 1, memory_order_relaxed);
    if (why == REFUSED_ROLE) {
        return FAIL(PAWL_DENIED, "the client's role may not send this request");
    }
    return FAIL(PAWL_LIMIT, why == REFUSED_RATE ? "the client sends this request too often"
                                                : "the client's inbox is full");
}

/* Queues a request, with `clean` in place of its struct, if the client's role, rate and inbox allow
 * it. The caller holds the session's mutex. */
static pawl_status accept(pawl_hub *hub, session *from, inbox_entry sent, const uint8_t *packed,
                          const uint8_t *clean) {
    ASSERT_LOCKED(&from->mutex);
    const request_kind *kind = &hub->kinds[sent.type];
    if (from->is_kicked) {
        return FAIL(PAWL_NOT_FOUND, "the client was kicked");
    }
    if (sent.sequence <= from->last_sequence) {
        return FAIL(PAWL_INVALID, "a request's sequence must be higher than the last, and than 0");
    }
    if ((kind->roles & from->role) == 0) {
        return refuse(hub, from, REFUSED_ROLE, sent.sequence);
    }
    const int64_t now_ns = hub->os->monotonic_ns(hub->os);
    int64_t *refilled_ns = &from->refilled_ns[sent.type];
    const int64_t owed_ns = (*refilled_ns > now_ns ? *refilled_ns - now_ns : 0) + kind->interval_ns;
    if (owed_ns > kind->burst_ns) {
        return refuse(hub, from, REFUSED_RATE, sent.sequence);
    }
    /* A request counts as at least 8 bytes, for its bookkeeping. The first one always fits. */
    const size_t bytes = from->request_bytes + max_u64(sent.size, 8);
    if (bytes > hub->options.inbox_bytes && from->request_bytes > 0) {
        return refuse(hub, from, REFUSED_ROOM, sent.sequence);
    }
    PAWL_TRY(add_entry(hub, from, sent, packed));
    memcpy(from->inbox.data + from->last_entry + sizeof sent, clean, kind->layout.size);
    from->request_bytes = bytes;
    *refilled_ns = now_ns + owed_ns;
    atomic_fetch_add_explicit(&hub->requests, 1, memory_order_relaxed);
    return PAWL_OK;
}

pawl_status pawl_hub_submit(pawl_hub *hub, pawl_client client, uint32_t type, uint64_t sequence,
                            const void *request, size_t size) {
    REQUIRE(hub);
    _Alignas(max_align_t) uint8_t clean[PAWL_MAX_REQUEST_BYTES];
    session *from = NULL;
    PAWL_TRY(check_request(hub, type, request, size, clean));
    PAWL_TRY(session_lock(hub, client, &from));
    const pawl_status status =
        accept(hub, from, (inbox_entry){sequence, sequence, type, (uint32_t)size}, request, clean);
    mutex_unlock(&from->mutex);
    return status;
}

size_t pawl_hub_max_request_bytes(const pawl_hub *hub) {
    size_t most = 0;
    for (size_t i = 0; hub != NULL && i < hub->options.request_count; i++) {
        most = max_u64(most, hub->kinds[i].layout.size + hub->kinds[i].contents_bytes);
    }
    return most;
}
