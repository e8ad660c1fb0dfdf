/* A session's life, as a transport sees it: joining, being looked up, and leaving. */
#include "ecs/clients/hub.h"

enum { SERIAL_BATCH = 2 * PAWL_MAX_CLIENTS };
#define MAX_SERIAL (UINT64_C(1) << (63 - SESSION_BITS))

static agenda_note serial_note(uint64_t limit) {
    return (agenda_note){NOTE_CLIENT_IDS, {limit}};
}

/* A world that has run without the note may have given out the first batch. */
pawl_status hub_open_serials(pawl_hub *hub) {
    agenda_note note;
    const bool has_note = db_next_note(hub->db, NOTE_CLIENT_IDS, &hub->serial_note, &note);
    const uint64_t unknown = db_ticks_begun(hub->db) > 0 ? SERIAL_BATCH : 1;
    hub->next_serial = has_note ? max_u64(note.words[0], 1) : unknown;
    if (hub->next_serial > MAX_SERIAL - SERIAL_BATCH) {
        return FAIL(PAWL_LIMIT, "the world has used up its ids for clients");
    }
    hub->serial_limit = hub->raised_limit = hub->next_serial + SERIAL_BATCH;
    note = serial_note(hub->serial_limit);
    if (has_note) {
        db_set_note(hub->db, hub->serial_note, &note);
    } else {
        PAWL_TRY(db_add_note(hub->db, &note, &hub->serial_note));
    }
    return pawl_db_flush(hub->db);
}

void hub_renew_serials(pawl_hub *hub, uint64_t tick) {
    mutex_lock(&hub->mutex);
    const uint64_t next = hub->next_serial;
    const bool is_raised = hub->raised_limit > hub->serial_limit;
    mutex_unlock(&hub->mutex);
    if (is_raised && db_durable_ticks(hub->db) > hub->raised_in_tick) {
        mutex_lock(&hub->mutex);
        hub->serial_limit = hub->raised_limit;
        mutex_unlock(&hub->mutex);
    } else if (!is_raised && hub->raised_limit - next < SERIAL_BATCH / 2 &&
               hub->raised_limit <= MAX_SERIAL - SERIAL_BATCH) {
        hub->raised_limit += SERIAL_BATCH;
        hub->raised_in_tick = tick;
        const agenda_note note = serial_note(hub->raised_limit);
        db_set_note(hub->db, hub->serial_note, &note);
    }
}

void session_release_buffers(const os_table *os, session *emptied) {
    buffer_release(os, &emptied->inbox);
    buffer_release(os, &emptied->outbox);
    buffer_release(os, &emptied->state.replies.bytes);
    buffer_release(os, &emptied->state.reply_ends);
    buffer_release(os, &emptied->state.goodbye.bytes);
}

void hub_free_session(pawl_hub *hub, session *freed) {
    ASSERT_UNLOCKED(&freed->mutex);
    ASSERT(freed->state.client.id == 0);
    session_release_buffers(hub->os, freed);
    mutex_lock(&hub->mutex);
    if (freed->account != 0 && --hash_map_probe(&hub->accounts, freed->account)->value == 0) {
        hash_map_remove(&hub->accounts, freed->account);
    }
    freed->next = hub->free_sessions;
    hub->free_sessions = freed;
    mutex_unlock(&hub->mutex);
}

/* Takes a free session, or creates one. The caller holds the hub's mutex. */
static pawl_status allocate_session(pawl_hub *hub, session **found) {
    ASSERT_LOCKED(&hub->mutex);
    if (hub->next_serial == hub->serial_limit) {
        return FAIL(PAWL_LIMIT, "no more clients can join until another tick is on disk");
    }
    if (hub->free_sessions != NULL) {
        *found = hub->free_sessions;
        hub->free_sessions = (*found)->next;
        return PAWL_OK;
    }
    if (hub->session_count == hub->options.max_clients) {
        return FAIL(PAWL_LIMIT, "the server is full, with %u clients", hub->session_count);
    }
    const size_t bytes = sizeof(session) + hub->options.view_count * sizeof(subscription);
    session *made = memory_zeroed(hub->os, bytes + hub->options.request_count * sizeof(int64_t));
    if (made == NULL) {
        return FAIL_MEMORY();
    }
    mutex_init(&made->mutex);
    made->id = hub->session_count;
    made->refilled_ns = (int64_t *)((uint8_t *)made + bytes);
    atomic_store_explicit(&hub->sessions[hub->session_count++], made, memory_order_release);
    *found = made;
    return PAWL_OK;
}

/* Allocates a session, and counts it towards its account. The caller holds the hub's mutex. */
static pawl_status allocate_for_account(pawl_hub *hub, uint64_t account, session **found) {
    if (account == 0) {
        return allocate_session(hub, found);
    }
    if (hash_map_get(&hub->accounts, account) >= hub->options.max_clients_per_account) {
        return FAIL(PAWL_LIMIT,
                    "account %llu has %u clients, which is the hub's `max_clients_per_account`",
                    (unsigned long long)account, hub->options.max_clients_per_account);
    }
    if (!hash_map_reserve(&hub->accounts, hub->os, hub->accounts.count + 1)) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(allocate_session(hub, found));
    hash_map_claim(&hub->accounts, account)->value++;
    return PAWL_OK;
}

pawl_status pawl_hub_join(pawl_hub *hub, const void *credentials, size_t size,
                          pawl_client *client) {
    REQUIRE(client);
    client->id = 0;
    REQUIRE(hub);
    if (size > PAWL_MAX_CREDENTIAL_BYTES || (credentials == NULL && size > 0)) {
        return FAIL(PAWL_INVALID, "credentials are up to %d bytes", PAWL_MAX_CREDENTIAL_BYTES);
    }
    uint64_t account = 0;
    const pawl_role role =
        hub->options.admit != NULL
            ? hub->options.admit(hub->options.user, size > 0 ? credentials : "", size, &account)
            : PAWL_NOBODY;
    if (role != PAWL_PLAYER && role != PAWL_SPECTATOR) {
        return FAIL(PAWL_DENIED, "the game does not admit this client");
    }
    session *taken = NULL;
    mutex_lock(&hub->mutex);
    const pawl_status status = allocate_for_account(hub, account, &taken);
    const uint64_t serial = hub->next_serial;
    hub->next_serial += status == PAWL_OK;

    mutex_unlock(&hub->mutex);
    PAWL_TRY(status);

    mutex_lock(&taken->mutex);
    client->id = taken->id = serial << SESSION_BITS | taken->id % PAWL_MAX_CLIENTS;
    taken->role = role;
    taken->account = account;
    taken->is_connected = true;
    taken->is_departed = taken->is_welcomed = taken->is_kicked = false;
    taken->flow = FLOWING;
    taken->last_sequence = taken->request_bytes = taken->outbox_start = 0;
    taken->taken_bytes = taken->part_end = taken->largest_end = taken->untaken_ticks = 0;
    taken->is_part_pending = false;
    memset(taken->refilled_ns, 0, hub->options.request_count * sizeof *taken->refilled_ns);
    mutex_unlock(&taken->mutex);

    mutex_lock(&hub->mutex);
    taken->next = NULL;
    *(hub->first_arriving != NULL ? &hub->last_arriving->next : &hub->first_arriving) = taken;
    hub->last_arriving = taken;
    mutex_unlock(&hub->mutex);
    event_raise(hub->event);
    return PAWL_OK;
}

pawl_status session_lock(const pawl_hub *hub, pawl_client client, session **locked) {
    ASSERT(hub == NULL || !MUTEX_IS_MINE(&hub->mutex));
    REQUIRE(hub);
    session *found = hub_session(hub, client);
    if (found != NULL) {
        mutex_lock(&found->mutex);
        if (found->id == client.id && found->is_connected) {
            *locked = found;
            return PAWL_OK;
        }
        mutex_unlock(&found->mutex);
    }
    return FAIL(PAWL_NOT_FOUND, "there is no such client, or it has left");
}

pawl_status pawl_hub_leave(pawl_hub *hub, pawl_client client) {
    session *left = NULL;
    PAWL_TRY(session_lock(hub, client, &left));
    left->is_connected = false;
    const bool is_free = left->is_departed;
    mutex_unlock(&left->mutex);
    if (is_free) {
        hub_free_session(hub, left);
    }
    return PAWL_OK;
}

bool pawl_hub_is_kicked(pawl_hub *hub, pawl_client client) {
    session *asked = NULL;
    if (session_lock(hub, client, &asked) != PAWL_OK) {
        return true;
    }
    const bool is_kicked = asked->is_kicked;
    mutex_unlock(&asked->mutex);
    return is_kicked;
}
