/* A hub's life: its declarations, and taking it down. */
#include "ecs/clients/hub.h"

static pawl_status build_kind(const os_table *os, const pawl_request_type *declared,
                              request_kind *kind) {
    if (declared->size > PAWL_MAX_REQUEST_BYTES) {
        return FAIL(PAWL_LIMIT, "a request has at most %d bytes", PAWL_MAX_REQUEST_BYTES);
    }
    if (declared->size == 0) {
        return FAIL(PAWL_INVALID, "a request needs a size and a field");
    }
    if (declared->contents_bytes > PAWL_MAX_VALUE_BYTES) {
        return FAIL(PAWL_LIMIT, "its `contents_bytes` may be %d at most", PAWL_MAX_VALUE_BYTES);
    }
    const pawl_component layout = {.name = declared->name,
                                   .fields = declared->fields,
                                   .field_count = declared->field_count,
                                   .size = declared->size};
    PAWL_TRY(schema_build_component(os, &layout, &kind->layout));
    request_prepare(&kind->layout);
    kind->contents_bytes = kind->layout.unbounded_count > 0
                               ? (uint32_t)or_default(declared->contents_bytes, 64 << 10)
                               : 0;
    PAWL_TRY(roles_check(declared->roles));
    const int64_t per_second = (int64_t)or_default(declared->per_second, 120);
    kind->roles = (uint32_t)or_default(declared->roles, PAWL_PLAYER);
    kind->interval_ns = OS_SECOND_NS / per_second;
    kind->burst_ns = kind->interval_ns * (int64_t)or_default(declared->burst, (uint64_t)per_second);
    kind->keeps_latest = declared->keeps_latest;
    kind->is_valid = declared->is_valid;
    return PAWL_OK;
}

static pawl_status build_kinds(pawl_hub *hub) {
    for (size_t i = 0; i < hub->options.request_count; i++) {
        const pawl_request_type *declared = &hub->options.requests[i];
        const pawl_status status = build_kind(hub->os, declared, &hub->kinds[i]);
        if (status != PAWL_OK) {
            return FAIL(status, "request type number %zu: %s", i + 1, pawl_last_error());
        }
        for (size_t k = 0; k < i; k++) {
            if (strcmp(hub->kinds[k].layout.name, hub->kinds[i].layout.name) == 0) {
                return FAIL(PAWL_INVALID, "request type \"%s\" is declared twice", declared->name);
            }
        }
    }
    return PAWL_OK;
}

static pawl_status build_answer(const os_table *os, const pawl_answer_type *declared,
                                schema_component *built) {
    if (declared->size > PAWL_MAX_REPLY_BYTES) {
        return FAIL(PAWL_LIMIT, "an answer has at most %d bytes", PAWL_MAX_REPLY_BYTES);
    }
    if (declared->size == 0) {
        return FAIL(PAWL_INVALID, "an answer needs a size and a field");
    }
    const pawl_component layout = {.name = declared->name,
                                   .fields = declared->fields,
                                   .field_count = declared->field_count,
                                   .size = declared->size};
    return schema_build_component(os, &layout, built);
}

static pawl_status build_answers(pawl_hub *hub) {
    for (size_t i = 0; i < hub->options.answer_count; i++) {
        const pawl_answer_type *declared = &hub->options.answers[i];
        const pawl_status status = build_answer(hub->os, declared, &hub->answers[i]);
        hub->sends_contents |= hub->answers[i].unbounded_count > 0;
        if (status != PAWL_OK) {
            return FAIL(status, "answer type number %zu: %s", i + 1, pawl_last_error());
        }
        for (size_t k = 0; k < i; k++) {
            if (strcmp(hub->answers[k].name, hub->answers[i].name) == 0) {
                return FAIL(PAWL_INVALID, "answer type \"%s\" is declared twice", declared->name);
            }
        }
    }
    return PAWL_OK;
}

static pawl_status build_views(pawl_hub *hub) {
    const db_schema *schema = db_get_schema(hub->db);
    access_set *reads = &hub->reader.implied;
    access_clear(reads, schema);
    for (size_t i = 0; i < hub->options.view_count; i++) {
        const pawl_view *declared = &hub->options.views[i];
        PAWL_TRY(view_build(hub->db, declared, &hub->views[i]));
        PAWL_TRY(replicas_open(&hub->replicas[i], hub->db, &hub->views[i]));
        view_add_access(&hub->views[i], schema, reads);
        hub->sends_contents |= hub->views[i].unbounded_count > 0;
        for (size_t k = 0; k < i; k++) {
            if (strcmp(hub->views[k].name, hub->views[i].name) == 0) {
                return FAIL(PAWL_INVALID, "view \"%s\" is declared twice", declared->name);
            }
        }
    }
    /* A client may be bound to any entity that has a position. */
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        const schema_archetype *archetype = &schema->archetypes[i];
        const uint32_t columns[] = {archetype->space.position_column,
                                    archetype->space.realm_column};
        for (size_t k = 0; archetype->space.axis_count > 0 && k < PAWL_COUNT(columns); k++) {
            if (columns[k] != NO_COLUMN) {
                access_add_component(reads, schema, archetype->columns[columns[k]].component,
                                     false);
            }
        }
    }
    hub->reader.name = "the clients' views";
    hub->reader.declared = *reads;
    hub->hold = (access_request){.wanted = reads, .from_runtime = true};
    return PAWL_OK;
}

static bool is_published(const pawl_hub *hub, uint32_t archetype) {
    bool is = false;
    for (size_t i = 0; i < hub->options.view_count; i++) {
        is |= bits_have(hub->views[i].matching.archetypes, archetype);
    }
    return is;
}

/* Encodes the welcome that all clients get, with zeroes for the client's id and role. */
static pawl_status encode_welcome(pawl_hub *hub) {
    encoder *out = &hub->welcome;
    const db_schema *schema = db_get_schema(hub->db);
    encode_begin(out, PAWL_MESSAGE_WELCOME);
    encode_number(out, PAWL_WIRE_VERSION, 4);
    encode_number(out, 0, 8);
    encode_number(out, PAWL_NOBODY, 1);
    encode_number(out, hub->options.request_count, 2);
    for (size_t i = 0; i < hub->options.request_count; i++) {
        encode_struct(out, &hub->kinds[i].layout);
        encode_number(out, hub->kinds[i].contents_bytes, 4);
    }
    encode_number(out, hub->options.answer_count, 2);
    for (size_t i = 0; i < hub->options.answer_count; i++) {
        encode_struct(out, &hub->answers[i]);
    }
    encode_number(out, hub->options.view_count, 2);
    for (size_t i = 0; i < hub->options.view_count; i++) {
        const hub_view *described = &hub->views[i];
        encode_text(out, described->name);
        encode_number(out, described->public_count, 1);
        encode_number(out, described->component_count, 1);
        for (uint32_t k = 0; k < described->component_count; k++) {
            encode_struct(out, described->components[k].component);
        }
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        count += is_published(hub, i);
    }
    encode_number(out, count, 2);
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        if (is_published(hub, i)) {
            encode_number(out, i, 2);
            encode_text(out, schema->archetypes[i].name);
        }
    }
    return encode_end(out);
}

static pawl_status complete_options(pawl_hub_options *options) {
    options->max_clients = (uint32_t)or_default(options->max_clients, 4096);
    options->joins_per_tick = (uint32_t)or_default(options->joins_per_tick, 64);
    options->inbox_bytes = (uint32_t)or_default(options->inbox_bytes, 64 << 10);
    options->queue_bytes = (uint32_t)or_default(options->queue_bytes, 1 << 20);
    options->max_clients_per_account = (uint32_t)or_default(options->max_clients_per_account, 64);
    const uint64_t join_bytes = max_u64(options->joins_per_tick, 64) * SMALL_VIEW_BYTES;
    options->join_bytes_per_tick =
        (uint32_t)or_default(options->join_bytes_per_tick, min_u64(join_bytes, UINT32_MAX));
    options->memory_bytes = or_default(options->memory_bytes, 256 << 20);
    if (options->max_clients > PAWL_MAX_CLIENTS ||
        options->request_count > PAWL_MAX_REQUEST_TYPES ||
        options->answer_count > PAWL_MAX_REQUEST_TYPES || options->view_count > PAWL_MAX_VIEWS) {
        return FAIL(
            PAWL_LIMIT,
            "a hub's limits are %d clients, %d request types, as many answer types, and %d views",
            PAWL_MAX_CLIENTS, PAWL_MAX_REQUEST_TYPES, PAWL_MAX_VIEWS);
    }
    return (options->requests == NULL) == (options->request_count == 0) &&
                   (options->answers == NULL) == (options->answer_count == 0) &&
                   (options->views == NULL) == (options->view_count == 0)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "`requests`, `answers` and `views` each come with their count");
}

static pawl_status build(pawl_hub *hub) {
    const os_table *os = hub->os;
    const size_t most = hub->options.max_clients;
    hub->kinds = memory_zeroed(os, hub->options.request_count * sizeof *hub->kinds);
    hub->views = memory_zeroed(os, hub->options.view_count * sizeof *hub->views);
    hub->sessions = (_Atomic(session *) *)memory_zeroed(os, most * sizeof *hub->sessions);
    hub->active = (session **)memory_allocate(os, most * sizeof(session *));
    hub->line = (session **)memory_allocate(os, most * sizeof(session *));
    hub->answers = memory_zeroed(os, hub->options.answer_count * sizeof *hub->answers);

    if (hub->kinds == NULL || hub->views == NULL || hub->sessions == NULL || hub->active == NULL ||
        hub->line == NULL || hub->answers == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(build_kinds(hub));
    PAWL_TRY(build_answers(hub));
    PAWL_TRY(build_views(hub));
    PAWL_TRY(encode_welcome(hub));
    PAWL_TRY(roster_open(&hub->roster, hub->db));
    PAWL_TRY(hub_open_serials(hub));

    const int code = event_open(&hub->event);
    if (code != 0) {
        return FAIL_OS(code, "cannot create a descriptor to poll");
    }
    db_share_progress(hub->db, hub->options.sends_early ? OS_NO_FILE : hub->event);
    return PAWL_OK;
}

pawl_status hub_open(pawl_db *db, const pawl_hub_options *options, pawl_hub **hub) {
    const os_table *os = db_get_os(db);
    pawl_hub_options chosen = options != NULL ? *options : (pawl_hub_options){0};
    PAWL_TRY(complete_options(&chosen));
    pawl_hub *opened = memory_zeroed(os, sizeof *opened);
    if (opened == NULL) {
        return FAIL_MEMORY();
    }
    opened->db = db;
    opened->os = opened->welcome.os = opened->frame.os = os;
    opened->options = chosen;
    opened->event = OS_NO_FILE;
    mutex_init(&opened->mutex);
    const pawl_status status = build(opened);
    if (status != PAWL_OK) {
        hub_close(opened);
        return status;
    }
    *hub = opened;
    return PAWL_OK;
}

pawl_status hub_watch(pawl_hub *hub) {
    for (size_t i = 0; i < hub->options.view_count; i++) {
        PAWL_TRY(view_begin_watching(hub->db, &hub->views[i]));
    }
    return PAWL_OK;
}

void hub_close(pawl_hub *hub) {
    if (hub == NULL) {
        return;
    }
    const os_table *os = hub->os;
    if (hub->event.handle >= 0) {
        db_share_progress(hub->db, OS_NO_FILE);
        event_close(hub->event);
    }
    for (uint32_t i = 0; i < hub->session_count; i++) {
        session *closed = atomic_load(&hub->sessions[i]);
        session_observe(hub->db, &closed->state, (pawl_entity){0});
        session_release_buffers(os, closed);
        mutex_destroy(&closed->mutex);
        memory_release(os, closed);
    }
    for (size_t i = 0; hub->kinds != NULL && i < hub->options.request_count; i++) {
        schema_release_component(os, &hub->kinds[i].layout);
        buffer_release(os, &hub->kinds[i].values);
        buffer_release(os, &hub->kinds[i].tickets);
        buffer_release(os, &hub->kinds[i].entities);
        buffer_release(os, &hub->kinds[i].contents);
    }
    for (size_t i = 0; hub->views != NULL && i < hub->options.view_count; i++) {
        replicas_close(&hub->replicas[i]);
        view_release(os, &hub->views[i]);
    }
    buffer_release(os, &hub->welcome.bytes);
    buffer_release(os, &hub->frame.bytes);
    buffer_release(os, &hub->deaths);
    memory_release(os, hub->kinds);
    memory_release(os, hub->views);
    memory_release(os, (void *)hub->sessions);
    memory_release(os, (void *)hub->active);
    memory_release(os, (void *)hub->line);
    hash_map_release(&hub->accounts, os);
    for (size_t i = 0; hub->answers != NULL && i < hub->options.answer_count; i++) {
        schema_release_component(os, &hub->answers[i]);
    }
    memory_release(os, hub->answers);
    roster_close(&hub->roster);

    mutex_destroy(&hub->mutex);
    memory_release(os, hub);
}

pawl_status pawl_hub_get_stats(pawl_hub *hub, pawl_hub_stats *stats) {
    REQUIRE(hub);
    REQUIRE(stats);
    mutex_lock(&hub->mutex);
    pawl_hub_stats copy = hub->stats;
    mutex_unlock(&hub->mutex);
    copy.requests = atomic_load(&hub->requests);
    copy.requests_refused = atomic_load(&hub->requests_refused);
    *stats = copy;
    return PAWL_OK;
}

int pawl_hub_fd(const pawl_hub *hub) {
    return hub != NULL ? (int)hub->event.handle : -1;
}

/* Counts the arriving or the free sessions. The caller holds the hub's mutex. */
static size_t count_inactive(const pawl_hub *hub, const session *first) {
    ASSERT_LOCKED(&hub->mutex);
    size_t count = 0;
    for (const session *next = first; next != NULL; next = next->next) {
        ASSERT(next->state.client.id == 0 && count < hub->session_count);
        count++;
    }
    return count;
}

void hub_check_invariants(pawl_hub *hub) {
    for (size_t i = 0; i < hub->active_count; i++) {
        session *checked = hub->active[i];
        ASSERT(hub_session(hub, checked->state.client) == checked && !checked->state.is_leaving);
        mutex_lock(&checked->mutex);
        ASSERT(checked->id == checked->state.client.id && !checked->is_departed);
        ASSERT(checked->outbox_start <= checked->outbox.size);
        mutex_unlock(&checked->mutex);
    }
    for (size_t k = 0; k < hub->options.view_count; k++) {
        size_t holds = 0;
        for (size_t i = 0; i < hub->active_count; i++) {
            ASSERT(hub->active[i]->subscriptions[k].former_count == 0);
            holds += hub->active[i]->subscriptions[k].held_count;
        }
        replicas_check_invariants(&hub->replicas[k], holds);
    }
    mutex_lock(&hub->mutex);
    const size_t inactive =
        count_inactive(hub, hub->first_arriving) + count_inactive(hub, hub->free_sessions);
    ASSERT(hub->active_count + inactive <= hub->session_count);
    mutex_unlock(&hub->mutex);
}
