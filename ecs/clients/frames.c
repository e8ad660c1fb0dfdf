/* The end of a hub's tick: a frame for each client, from the state that the fence left. */
#include "ecs/clients/hub.h"

void session_observe(pawl_db *db, session_state *observer, pawl_entity realm) {
    if (realm.id != observer->observed_realm.id) {
        db_move_client(db, observer->observed_realm, realm);
        observer->observed_realm = realm;
    }
}

void session_kick(session_state *kicked, const void *reason, size_t size) {
    if (!kicked->is_kicked) {
        kicked->is_kicked = true;
        encode_begin(&kicked->goodbye, PAWL_MESSAGE_GOODBYE);
        encode_bytes(&kicked->goodbye, reason, size);
        if (encode_end(&kicked->goodbye) != PAWL_OK) {
            kicked->goodbye.bytes.size = 0;
        }
    }
}

/* Moves a client's subscriptions to the location of the entity that it is bound to. */
static pawl_status move_subscriptions(pawl_hub *hub, pawl_txn *txn, session *from) {
    session_state *state = &from->state;
    const bool can_own = from->role == PAWL_PLAYER && state->entity.id != NO_OWNER;
    viewpoint point = {.owner = can_own ? state->entity.id : 0};
    row_ref ref;
    bool is_located = false;
    if (!state->is_leaving && db_get_schema(hub->db)->axis_count > 0 &&
        db_find_row(txn, state->entity, &ref)) {
        PAWL_TRY(db_row_location(txn, &ref, &point.realm, point.center, &is_located));
    }
    session_observe(hub->db, state, point.realm);
    for (size_t i = 0; i < hub->options.view_count; i++) {
        point.is_open = session_gets_frame(state) && (state->shown_views >> i & 1) != 0 &&
                        (is_located || hub->views[i].grouping != GROUP_BY_CELL);
        from->subscriptions[i].before.is_open &= state->flow != RESUMING;
        PAWL_TRY(subscription_move(&from->subscriptions[i], &hub->replicas[i], &point));
    }
    return PAWL_OK;
}

static pawl_status find_changes(pawl_hub *hub, pawl_txn *txn) {
    const bool has_all_deaths = db_take_deaths(hub->db, &hub->deaths);
    for (size_t i = 0; i < hub->active_count; i++) {
        PAWL_TRY(move_subscriptions(hub, txn, hub->active[i]));
    }
    for (size_t i = 0; i < hub->options.view_count; i++) {
        PAWL_TRY(replicas_refresh(&hub->replicas[i], txn, has_all_deaths ? &hub->deaths : NULL));
    }
    return PAWL_OK;
}

/* Brings the replicas up to date, and releases `hold`. Other threads' writes wait only for this
 * part of the frames' work. */
static pawl_status read_world(pawl_hub *hub, bool is_fenced) {
    pawl_txn *txn = NULL;
    pawl_status status = PAWL_OK;
    if (is_fenced) {
        status = db_begin_reader(hub->db, &hub->reader, &txn);
    }
    if (txn != NULL) {
        status = find_changes(hub, txn);
        db_end(txn);
    }
    db_release(hub->db, &hub->hold);
    return status;
}

static void settle_views(pawl_hub *hub) {
    for (size_t k = 0; k < hub->options.view_count; k++) {
        replicas_settle(&hub->replicas[k]);
        for (size_t i = 0; i < hub->active_count; i++) {
            subscription_settle(&hub->active[i]->subscriptions[k], &hub->replicas[k]);
        }
    }
}

/* Drops all replicas and subscriptions, and stalls the clients, so that each next gets a resync. */
static void forget_views(pawl_hub *hub) {
    for (size_t k = 0; k < hub->options.view_count; k++) {
        replicas_clear(&hub->replicas[k]);
    }
    for (size_t i = 0; i < hub->active_count; i++) {
        session *lost = hub->active[i];
        memset(lost->subscriptions, 0, hub->options.view_count * sizeof *lost->subscriptions);
        if (!lost->state.is_leaving) { /* or a goodbye could be dropped */
            (void)session_post(hub, lost, &(byte_buffer){0}, false);
        }
    }
}

static void dismiss_session(pawl_hub *hub, session *left) {
    session_observe(hub->db, &left->state, (pawl_entity){0});
    left->state.client.id = 0;
    mutex_lock(&left->mutex);
    left->is_departed = true;
    const bool is_free = !left->is_connected;
    mutex_unlock(&left->mutex);
    if (is_free) {
        hub_free_session(hub, left);
    }
}

pawl_status hub_end_tick(pawl_hub *hub, tick_clock clock, bool is_fenced) {
    const int64_t start_ns = hub->os->monotonic_ns(hub->os);
    const pawl_status status = read_world(hub, is_fenced);
    if (is_fenced && status == PAWL_OK) {
        hub_send_frames(hub, clock);
        settle_views(hub);
    } else {
        forget_views(hub);
    }
    hub_limit_memory(hub);
    hub->counts.clients = hub->active_count;
    size_t kept = 0;
    for (size_t i = 0; i < hub->active_count; i++) {
        session *taken = hub->active[i];
        session_state *state = &taken->state;
        if (state->is_leaving) {
            dismiss_session(hub, taken);
            continue;
        }
        /* A later frame would acknowledge the request whose reply is lost. */
        if (state->replies.status != PAWL_OK) {
            static const char reason[] = "the server had no room for a reply";
            session_kick(state, reason, sizeof reason - 1);
        }

        if (state->is_kicked) {
            (void)session_post(hub, taken, &state->goodbye.bytes, true);
        }
        hub->active[kept++] = taken;
    }
    hub->active_count = kept;
    if (HAS_ASSERTIONS) {
        hub_check_invariants(hub);
    }
    hub->counts.frames_ns = hub->os->monotonic_ns(hub->os) - start_ns;
    mutex_lock(&hub->mutex);
    hub->stats = hub->counts;
    mutex_unlock(&hub->mutex);
    event_raise(hub->event);
    return status;
}
