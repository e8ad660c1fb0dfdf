/* The constants of release 0.1, and the order of its descriptors' members. Frozen: see
 * ../README.md. */
#include "check.h"

#include <pawl/net/client.h>
#include <pawl/net/server.h>

/* Limits may rise, and never fall. */
_Static_assert(PAWL_MAX_NAME_BYTES >= 63 && PAWL_MAX_COMPONENTS >= 2048 &&
                   PAWL_MAX_ARCHETYPES >= 2048 && PAWL_MAX_ARCHETYPE_COMPONENTS >= 64 &&
                   PAWL_MAX_COMPONENT_FIELDS >= 1024 && PAWL_MAX_COMPONENT_BYTES >= 65536 &&
                   PAWL_MAX_KEY_BYTES >= 256,
               "the schema's limits");
_Static_assert(PAWL_MAX_TRANSACTIONS >= 4096 && PAWL_MAX_FILTERS >= 32 &&
                   PAWL_MAX_SYSTEMS >= 1024 && PAWL_MAX_QUEUES >= 256 && PAWL_MAX_WORKERS >= 256 &&
                   PAWL_MAX_CHUNKS >= 65536 && PAWL_MAX_REALMS >= 65535 &&
                   PAWL_MAX_STRIDE >= 1024 && PAWL_TIERS >= 4,
               "the engine's limits");
_Static_assert(PAWL_MAX_CLIENTS >= 1048576 && PAWL_MAX_MESSAGE_BYTES >= 67108864 &&
                   PAWL_MAX_CREDENTIAL_BYTES >= 4096 && PAWL_MAX_REQUEST_BYTES >= 4096 &&
                   PAWL_MAX_REPLY_BYTES >= 4096 && PAWL_MAX_REQUEST_TYPES >= 256 &&
                   PAWL_MAX_VIEWS >= 16 && PAWL_MAX_VIEW_COMPONENTS >= 32,
               "the clients' limits");
_Static_assert(PAWL_WIRE_VERSION >= 1 && PAWL_WIRE_MAGIC == 0x4c574150, "the protocol");

/* Games index arrays by these, and bindings copy their numbers. */
#define COUNT_FROM(Type, first, ...)                                              \
    do {                                                                          \
        const Type values[] = {__VA_ARGS__};                                      \
        for (size_t i = 0; i < PAWL_COUNT(values); i++) {                         \
            check((int)values[i] == (first) + (int)i, #Type, __FILE__, __LINE__); \
        }                                                                         \
    } while (0)

static void constants_keep_their_numbers(void) {
    COUNT_FROM(pawl_status, 0, PAWL_OK, PAWL_NOT_FOUND, PAWL_DISABLED, PAWL_CONFLICT,
               PAWL_DUPLICATE, PAWL_EXPIRED, PAWL_INVALID, PAWL_MISUSE, PAWL_DENIED, PAWL_LIMIT,
               PAWL_NO_MEMORY, PAWL_IO, PAWL_OUTCOME_UNKNOWN, PAWL_CORRUPT, PAWL_LOCKED,
               PAWL_FOREIGN, PAWL_SCHEMA_MISMATCH, PAWL_TIMEOUT, PAWL_ABORTED, PAWL_SYSTEM_FAILED);
    COUNT_FROM(pawl_type, 1, PAWL_I8, PAWL_I16, PAWL_I32, PAWL_I64, PAWL_U8, PAWL_U16, PAWL_U32,
               PAWL_U64, PAWL_F32, PAWL_F64, PAWL_BOOL, PAWL_LINK, PAWL_TEXT, PAWL_BYTES);
    COUNT_FROM(pawl_storage, 0, PAWL_VERSIONED, PAWL_SINGLE_VERSION, PAWL_TRANSIENT,
               PAWL_COMMIT_ONLY);
    COUNT_FROM(pawl_log_backend, 0, PAWL_LOG_AUTO, PAWL_LOG_IO_URING, PAWL_LOG_PWRITE);
    COUNT_FROM(pawl_severity, 0, PAWL_NOTE, PAWL_WARNING, PAWL_ERROR);
    COUNT_FROM(pawl_verdict, 0, PAWL_AUTOMATIC, PAWL_CONVERTED, PAWL_DISCARDED, PAWL_REFUSED);
    COUNT_FROM(pawl_durability, 0, PAWL_DEFAULT_DURABILITY, PAWL_IMMEDIATE, PAWL_GROUP,
               PAWL_DEFERRED);
    COUNT_FROM(pawl_discipline, 0, PAWL_DEFAULT_DISCIPLINE, PAWL_COMMIT, PAWL_TICK_FENCE);
    COUNT_FROM(pawl_scalar_kind, 1, PAWL_SCALAR_INT, PAWL_SCALAR_UINT, PAWL_SCALAR_FLOAT,
               PAWL_SCALAR_TEXT, PAWL_SCALAR_LINK);
    COUNT_FROM(pawl_comparison, 0, PAWL_EQ, PAWL_NE, PAWL_LT, PAWL_LE, PAWL_GT, PAWL_GE);
    COUNT_FROM(pawl_area, 0, PAWL_ANYWHERE, PAWL_IN_REALM, PAWL_IN_BOX, PAWL_IN_RADIUS);
    COUNT_FROM(pawl_clock, 0, PAWL_GAME_TIME, PAWL_TICK_NUMBER, PAWL_WALL_TIME);
    COUNT_FROM(pawl_priority, 0, PAWL_NORMAL, PAWL_CRITICAL, PAWL_LOW);
    COUNT_FROM(pawl_load, 0, PAWL_LOAD_NORMAL, PAWL_LOAD_THROTTLED, PAWL_LOAD_SHEDDING,
               PAWL_LOAD_SLOWED);
    COUNT_FROM(pawl_skip, 0, PAWL_RAN, PAWL_SKIP_DIVISOR, PAWL_SKIP_GATE, PAWL_SKIP_NO_CHANGES,
               PAWL_SKIP_DEPENDENCY_FAILED, PAWL_SKIP_CANCELLED, PAWL_SKIP_THROTTLED,
               PAWL_SKIP_SHED);
    COUNT_FROM(pawl_realm_state, 0, PAWL_DORMANT, PAWL_SIMULATED, PAWL_ACTIVE, PAWL_CLOSING);
    COUNT_FROM(pawl_role, 0, PAWL_NOBODY, PAWL_PLAYER, PAWL_SPECTATOR);
    COUNT_FROM(pawl_message_kind, 1, PAWL_MESSAGE_HELLO, PAWL_MESSAGE_REQUEST, PAWL_MESSAGE_WELCOME,
               PAWL_MESSAGE_FRAME, PAWL_MESSAGE_GOODBYE);
    COUNT_FROM(int, 1, PAWL_FRAME_RESYNC);
    COUNT_FROM(pawl_item_kind, 1, PAWL_ITEM_VIEW, PAWL_ITEM_RESET, PAWL_ITEM_ENTER,
               PAWL_ITEM_CHANGE, PAWL_ITEM_LEAVE, PAWL_ITEM_REPLY);
    COUNT_FROM(pawl_reply_kind, 1, PAWL_REPLY_ANSWER, PAWL_REPLY_REFUSAL, PAWL_REPLY_DROPPED);
    COUNT_FROM(pawl_update_kind, 1, PAWL_ENTERED, PAWL_CHANGED, PAWL_LEFT);
}

/* A descriptor is listed as X(member, value), in the released order. It must come out the same
 * whether it is initialised by position or by name, so new members can only go at the end. */
static char addresses[16];
#define AT(n) ((void *)&addresses[n]) /* distinct pointers, which are never followed */

/* clang-format off */
#define FIELD(X) X(name, AT(0)) X(type, PAWL_I16) X(offset, 3) X(size, 4) X(flags, 5)
#define COMPONENT(X) \
    X(name, AT(0)) X(fields, AT(1)) X(field_count, 1) X(size, 3) X(storage, PAWL_TRANSIENT)
#define ARCHETYPE(X) \
    X(name, AT(0)) X(components, AT(1)) X(position, AT(2)) X(realm, AT(3)) X(observes, true)
#define CHANGE(X) \
    X(archetype, AT(0)) X(component, AT(1)) X(field, AT(2)) X(former_name, AT(3)) \
    X(default_value, AT(4)) X(default_size, 2) X(convert, AT(5)) X(discard, true) X(version, 3)
#define OPTIONS(X) \
    X(components, AT(0)) X(component_count, 3) X(archetypes, AT(1)) X(archetype_count, 4) \
    X(changes, AT(2)) X(change_count, 5) X(schema_version, 6) X(log_backend, PAWL_LOG_PWRITE) \
    X(group_interval_ms, 7) X(log_segment_bytes, 8) X(checkpoint_bytes, 9) X(log_limit_bytes, 10) \
    X(transaction_limit_bytes, 11) X(version_limit_bytes, 12) X(page_budget_bytes, 13) \
    X(move_budget_bytes, 14) X(closing_budget, 15) X(cell_size, 16.5) X(read_only, true) \
    X(user, AT(3)) X(on_progress, AT(4)) X(on_log, AT(5)) X(allocate, AT(6)) X(release, AT(7))
#define TXN_OPTIONS(X) \
    X(durability, PAWL_DEFERRED) X(discipline, PAWL_TICK_FENCE) X(read_only, true)
#define INITIAL(X) X(component, AT(0)) X(data, AT(1)) X(size, 1)
#define FILTER(X) X(field, AT(0)) X(comparison, PAWL_GE) X(value, {PAWL_SCALAR_INT, {7}})
#define QUERY(X) \
    X(archetype, AT(0)) X(reads, AT(1)) X(writes, AT(2)) X(with, AT(3)) X(without, AT(4)) \
    X(disabled, AT(5)) X(filters, AT(6)) X(filter_count, 4) X(predicate, AT(7)) X(user, AT(8)) \
    X(order_by, AT(9)) X(limit, 5) X(descending, true) X(no_index, false) X(area, PAWL_IN_BOX) \
    X(nearest_first, true) X(realm, {6}) X(low, {7, 8, 9}) X(high, {10, 11, 12}) \
    X(center, {13, 14, 15}) X(radius, 16.5)
#define TIMERS(X) \
    X(expiry, AT(0)) X(period, AT(1)) X(archetype, AT(2)) X(clock, PAWL_WALL_TIME) \
    X(max_per_tick, 3) X(skip_missed, true)
#define SYSTEM(X) \
    X(name, AT(0)) X(user, AT(1)) X(run, AT(2)) X(chunks, 4) X(prepare, AT(3)) X(each, AT(4)) \
    X(kernels, AT(5)) X(kernel_count, 5) X(query, AT(6)) X(changed, AT(7)) X(parallel, true) \
    X(tiers, 6) X(amortize, 7) X(all_realms, true) X(fire, AT(8)) X(timers, AT(9)) \
    X(reads, AT(10)) X(writes, AT(11)) X(spawns, AT(12)) X(destroys, AT(13)) X(emits, AT(14)) \
    X(consumes, AT(15)) X(reads_tiers, false) X(sets_tiers, true) X(track, AT(0)) X(dag, AT(1)) \
    X(after, AT(2)) X(before, AT(3)) X(priority, PAWL_LOW) X(divisor, 8) X(should_run, AT(4)) \
    X(durability, PAWL_DEFERRED) X(discipline, PAWL_COMMIT)
#define QUEUE_OPTIONS(X) X(name, AT(0)) X(type, AT(1)) X(event_size, 1) X(capacity, 2)
#define RUNTIME_OPTIONS(X) \
    X(user, AT(0)) X(workers, 2) X(tracks, AT(1)) X(on_first_tick, AT(2)) X(on_shutdown, AT(3)) \
    X(after_tick, AT(4)) X(on_failure, AT(5)) X(on_load, AT(6)) X(strict, true) \
    X(fences_in_flight, 3) X(wait_for_fence, true) X(fence_interval, 4) X(command_limit, 5) \
    X(profile_ticks, 6) X(trace_path, AT(7)) X(trace_limit_bytes, 7)
#define LOOP(X) \
    X(until_ticks, 2) X(delta_ns, 3) X(hz, 4.5) X(max_catch_up, 5) X(overload_ticks, 6) \
    X(never_shed, false) X(flat_out, true)
#define REALM(X) \
    X(low, {2, 3, 4}) X(high, {5, 6, 7}) X(cell_size, 8.5) X(divisor, 9) X(pinned, false) \
    X(closing, true)
#define TRACE_VISITOR(X) X(user, AT(0)) X(system, AT(1)) X(tick, AT(2)) X(row, AT(3)) X(span, AT(4))
#define REQUEST_TYPE(X) \
    X(name, AT(0)) X(fields, AT(1)) X(field_count, 2) X(size, 3) X(roles, 4) X(per_second, 5) \
    X(burst, 6) X(keeps_latest, true) X(is_valid, AT(2))
#define VIEW(X) \
    X(name, AT(0)) X(query, AT(1)) X(radius, 2.5) X(components, AT(2)) X(owner_components, AT(3)) \
    X(owner, AT(4)) X(roles, 3) X(starts_hidden, true)
#define HUB_OPTIONS(X) \
    X(user, AT(0)) X(admit, AT(1)) X(requests, AT(2)) X(request_count, 2) X(views, AT(3)) \
    X(view_count, 3) X(max_clients, 4) X(joins_per_tick, 5) X(inbox_bytes, 6) X(queue_bytes, 7) \
    X(sends_early, true)
#define TICKET(X) X(client, {1}) X(sequence, 2)
#define SERVER_OPTIONS(X) \
    X(address, AT(0)) X(port, 1) X(max_connections, 2) X(max_message_bytes, 3) X(hello_ms, 4) \
    X(stall_ms, 5) X(read_bytes_per_second, 6) X(send_buffer_bytes, 7)
#define CONNECTION_OPTIONS(X) \
    X(host, AT(0)) X(port, 1) X(credentials, AT(1)) X(credential_bytes, 2) X(connect_ms, 3) \
    X(max_message_bytes, 4) X(queue_bytes, 5) X(receive_buffer_bytes, 6) X(mirror_limit_bytes, 7)
#define MIRROR_OPTIONS(X) X(limit_bytes, 1)
/* clang-format on */

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

#define BY_POSITION(member, ...) __VA_ARGS__,
#define BY_NAME(member, ...) .member = __VA_ARGS__,
/* The two are static, so that their padding is zero. */
#define KEEPS_ORDER(Struct, MEMBERS)                                                            \
    do {                                                                                        \
        static const Struct by_position = {MEMBERS(BY_POSITION)};                               \
        static const Struct by_name = {MEMBERS(BY_NAME)};                                       \
        check(same_bytes(&by_position, &by_name, sizeof(Struct)), #Struct, __FILE__, __LINE__); \
    } while (0)

static void descriptors_keep_their_order(void) {
    KEEPS_ORDER(pawl_field, FIELD);
    KEEPS_ORDER(pawl_component, COMPONENT);
    KEEPS_ORDER(pawl_archetype, ARCHETYPE);
    KEEPS_ORDER(pawl_change, CHANGE);
    KEEPS_ORDER(pawl_options, OPTIONS);
    KEEPS_ORDER(pawl_txn_options, TXN_OPTIONS);
    KEEPS_ORDER(pawl_initial, INITIAL);
    KEEPS_ORDER(pawl_filter, FILTER);
    KEEPS_ORDER(pawl_query, QUERY);
    KEEPS_ORDER(pawl_timers, TIMERS);
    KEEPS_ORDER(pawl_system, SYSTEM);
    KEEPS_ORDER(pawl_queue_options, QUEUE_OPTIONS);
    KEEPS_ORDER(pawl_runtime_options, RUNTIME_OPTIONS);
    KEEPS_ORDER(pawl_loop, LOOP);
    KEEPS_ORDER(pawl_realm, REALM);
    KEEPS_ORDER(pawl_trace_visitor, TRACE_VISITOR);
    KEEPS_ORDER(pawl_request_type, REQUEST_TYPE);
    KEEPS_ORDER(pawl_view, VIEW);
    KEEPS_ORDER(pawl_hub_options, HUB_OPTIONS);
    KEEPS_ORDER(pawl_ticket, TICKET);
    KEEPS_ORDER(pawl_server_options, SERVER_OPTIONS);
    KEEPS_ORDER(pawl_connection_options, CONNECTION_OPTIONS);
    KEEPS_ORDER(pawl_mirror_options, MIRROR_OPTIONS);
}

int main(void) {
    constants_keep_their_numbers();
    descriptors_keep_their_order();
    CHECK(same(pawl_version(), PAWL_VERSION));
    CHECK(same(pawl_status_name(PAWL_CONFLICT), "conflict"));
    CHECK(pawl_fail(PAWL_ABORTED, "%d gold short", 3) == PAWL_ABORTED);
    CHECK(same(pawl_last_error(), "3 gold short"));
}
