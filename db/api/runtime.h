/* All that the tick runtime may ask of a database. It is the only header of db/ that ecs/ includes.
 *
 * A database, a transaction, a cursor and a table are opaque here, and these functions take the
 * commit lock themselves. The headers below only add plain values: the schema, access sets,
 * compiled queries, the format of commands, and a system's turn. */
#ifndef PAWL_DB_API_RUNTIME_H
#define PAWL_DB_API_RUNTIME_H

#include "db/access/grant.h"
#include "db/mvcc/row_ref.h"
#include "db/query/cursor.h"
#include "db/schema/initial.h"
#include "db/schema/values.h"
#include "db/storage/command_index.h"
#include "db/storage/event_queue.h"
#include "db/storage/turn_record.h"
#include "db/tick/clock.h"
#include "db/txn/options.h"
#include "os/notify.h"
#include "os/thread.h"

#include <pawl/profile.h>

#include "db/schema/packed.h"
#include "db/storage/notes.h"
#include "db/storage/transitions.h"
#include "db/txn/companion.h"

/* ---- Attaching ---- */

const os_table *db_get_os(const pawl_db *db);
const db_schema *db_get_schema(const pawl_db *db);

/* How far the world has come. */
typedef struct db_progress {
    uint64_t ticks;        /* completed */
    uint64_t logged_ticks; /* of those, the ones that are sealed */
    int64_t time_ns;
    /* This counts since the database was opened. */
    uint64_t dropped_spawns;
    bool has_ticked; /* under any runtime */
    bool is_cut;     /* a crash has cut the next tick short */
    tick_start cut;
} db_progress;

/* Fails if the database is read-only, or has a runtime already. */
pawl_status db_attach(pawl_db *db, db_progress *progress);

/* Also ends all watchers. */
void db_detach(pawl_db *db);

/* Whether no tick has begun, and no first-tick hook has committed. */
bool db_is_new(pawl_db *db);

/* For the run_effects of that hook. */
void db_end_newness(pawl_db *db);

/* Adds watchers, as watch_begin in db/storage/watch.h does, before the first tick. With
 * `lists_deaths`, db_take_deaths gives the entities that are destroyed in
 * the watched archetypes. */
pawl_status db_watch(pawl_db *db, const uint64_t *watched, uint8_t *watchers, bool lists_deaths);

/* Sets each clock back to its stored time, if it has one, and forgets the other stored clocks. */
void db_resume_clocks(pawl_db *db, system_clock *clocks, size_t count);

notifier db_get_notifier(const pawl_db *db);

/* ---- The agenda; see db/storage/agenda.h ---- */

/* Makes these the turns that seals record. The database takes over the array. */
void db_set_turns(pawl_db *db, turn_record *turns, uint32_t count);

/* The turn that a system has in the cut tick, or null if its schedule had no such system. It is
 * valid until db_set_turns. */
turn_record *db_find_turn(pawl_db *db, const char *name);

/* Does what agenda_adopt_queues does. */
pawl_status db_adopt_queues(pawl_db *db, event_queue **queues, size_t count, uint64_t *unclaimed);

/* For run_effects, which must call it when they have changed a stored queue. */
void db_note_events(pawl_db *db);

/* For run_effects too: moves aside the events before `end` that wait for a consumer of a stored
 * queue. */
pawl_status db_set_events_aside(pawl_db *db, event_queue *queue, event_consumer *consumer,
                                uint64_t end);

/* Makes room in a stored queue for so many events in all, or gives up what is beyond that. */
pawl_status db_resize_queue(pawl_db *db, event_queue *queue, uint64_t capacity);

/* A system that gets the transitions of a component; see db/storage/transitions.h. */
typedef struct transition_consumer {
    const char *system;
    const schema_component *component;
    event_queue *queue;
} transition_consumer;

/* Gives each consumer its queue. A new one starts with an arrival of all that have the component.
 * The queues of all other systems are set aside, and what waited there is reported and added to
 * `unclaimed`. */
pawl_status db_adopt_transitions(pawl_db *db, transition_consumer *consumers, size_t count,
                                 uint64_t *unclaimed);

/* The position after the last transition that waits. */
uint64_t db_get_transitions_end(pawl_db *db, const event_queue *queue);

/* Appends those that wait before such a position. */
pawl_status db_copy_transitions(pawl_db *db, const event_queue *queue, uint64_t end,
                                byte_buffer *bytes);

/* For run_effects: moves its consumer up to that end. */
void db_take_transitions(pawl_db *db, event_queue *queue, uint64_t end);

/* The notes reach the log with the next seal. */
pawl_status db_add_note(pawl_db *db, const agenda_note *note, uint32_t *slot);
void db_set_note(pawl_db *db, uint32_t slot, const agenda_note *note);
void db_remove_note(pawl_db *db, uint32_t slot);

/* For run_effects: gives a note to change. */
agenda_note *db_change_note(pawl_db *db, uint32_t slot);

/* Copies out the first note of a kind from `*slot` on, and sets that to its slot. False if
 * there is none. */
bool db_next_note(pawl_db *db, note_kind kind, uint32_t *slot, agenda_note *note);

/* ---- A tick ---- */

/* Advances the game's clocks by the delta of `start`, whose wall time is set too, and gives it the
 * tick's number and time. It also fixes the realms' states. With `notes_time`, in a world with
 * positions or realms, db_recent_ns will know the tick. */
pawl_status db_begin_tick(pawl_db *db, bool notes_time, tick_start *start);

/* Does the same for the tick that was cut, whose clocks have been advanced already. */
pawl_status db_resume_tick(pawl_db *db, bool notes_time);

/* The game time of the last `ticks` ticks up to `tick`, which is the one in progress. */
double db_recent_ns(const pawl_db *db, uint64_t tick, uint64_t ticks);

/* Says that the calling thread is running a tick of `db`, or with null that it is not. A call that
 * would then wait for that tick fails instead. Returns what was said before. */
pawl_db *db_set_ticking(pawl_db *db);

/* The clocks reach the log with the next seal. */
void db_store_clocks(pawl_db *db, const system_clock *clocks, size_t count);

/* Waits for access to everything, and completes the tick; see db/tick/fence.h. It does not wait for
 * the disk. A `kept` request, unless it is null, is granted before anyone else's. That and
 * `progress` hold after a failure too. */
pawl_status db_fence(pawl_db *db, fence_mode mode, access_request *kept, db_progress *progress);

/* Waits until what the first `ticks` ticks changed is on disk. It does not wait for their clocks,
 * unless their fences were urgent. Only the stepping thread may call it. */
pawl_status db_await_ticks(pawl_db *db, uint64_t ticks);

uint64_t db_ticks_begun(pawl_db *db);
uint64_t db_durable_ticks(pawl_db *db);

/* How much has been written to the log since the database was opened. */
uint64_t db_written_bytes(pawl_db *db);

/* How long ticks have waited for the disk since then. */
int64_t db_disk_wait_ns(const pawl_db *db);

/* Says that the calling thread steps the runtime, or that none does. */
void db_set_stepping(pawl_db *db, bool is_stepping);

/* Adds to the failures in pawl_db_stats what a runtime's statistics have gained. */
void db_count_failures(pawl_db *db, const pawl_runtime_stats *before,
                       const pawl_runtime_stats *after);

/* Raises `event` whenever more is on disk, or with OS_NO_FILE stops doing so. */
void db_share_progress(pawl_db *db, os_file event);

/* ---- Access ---- */

/* Waits until no earlier request collides with this one, and grants it. */
void db_acquire(pawl_db *db, access_request *request);
void db_release(pawl_db *db, access_request *request);

/* Releases the request, and seals the log. For PAWL_IMMEDIATE it then waits for the disk; for
 * PAWL_GROUP it does not. */
pawl_status db_release_and_seal(pawl_db *db, access_request *request, pawl_durability durability);

/* ---- Transactions. The caller has been granted what their `grant` implies. ---- */

/* Begins a system's own transaction. With a `lead`, which must stay open, it shares that snapshot.
 * Its side-transactions leave word in `turn`, unless that is null. */
pawl_status db_begin_system(pawl_db *db, const access_grant *grant, turn_record *turn,
                            const pawl_txn *lead, pawl_txn **txn);

/* Begins a side-transaction of a system. It is in `list` until it ends. */
pawl_status db_begin_side(pawl_txn *parent, const pawl_txn_options *options, pawl_txn **list,
                          pawl_txn **txn);

/* Begins a read-only transaction. */
pawl_status db_begin_reader(pawl_db *db, const access_grant *grant, pawl_txn **txn);

/* Gives a system's own transaction its companion. */
void db_accompany(pawl_txn *txn, const txn_companion *companion, void *user);

void db_end_savepoints(pawl_txn *txn);

/* Takes in the runs that are still in hand, and returns the failure that forbids the
 * commit, if any. */
pawl_status db_close_cursors(pawl_txn *txn);

/* Makes a transaction the calling thread's. */
void db_take_over(pawl_txn *txn);

/* Ends a parallel unit: closes its cursors, and moves what it staged to the end of `aside`. */
pawl_status db_end_unit(pawl_txn *txn, byte_buffer *aside);

/* Stages in `lead` what the units of `slice` set aside, and gives it their drafts. `slice` must
 * stay open until `lead` has committed. PAWL_CONFLICT where two units changed the same component of
 * one entity. */
pawl_status db_adopt_units(pawl_txn *lead, pawl_txn *slice, const byte_buffer *aside);

/* Commits a system's run: its transaction, which is null if it began none, with its commands and
 * effects, which may be null. It is no seal. */
pawl_status db_commit_system(pawl_db *db, pawl_txn *txn, const queued_commands *commands,
                             const run_effects *effects);

/* Ends a transaction, committed or not. Its in-place writes stay, also those of a run in hand. */
void db_end(pawl_txn *txn);

/* ---- Change filters, for a transaction whose grant has watchers ---- */

/* Tells whether the query matches any row that the watchers have not seen. */
pawl_status db_has_changes(pawl_txn *txn, const db_query *query, bool *has_changes);

/* Counts the rows of the snapshot as seen, and lists them in `seen`. */
pawl_status db_forget_changes(pawl_txn *txn, byte_buffer *seen);

/* Makes those rows unseen again, after the run that saw them has failed. */
void db_restore_changes(const byte_buffer *seen);

/* ---- Commands ---- */

/* The highest sequence that has been handed out to queued spawns of an archetype. */
uint64_t db_last_queued_sequence(const pawl_db *db, const schema_archetype *archetype);

/* Hands out every such sequence up to `last`. */
pawl_status db_raise_queued_sequence(pawl_db *db, const schema_archetype *archetype, uint64_t last);

/* Fails unless the realm that a spawn's values name would let it in. See
 * initial.h for `sources`. */
pawl_status db_check_entering(pawl_txn *txn, const schema_archetype *archetype,
                              const uint8_t *const *sources);

/* Fails as pawl_txn_attach would for these arguments, if the entity is alive. */
pawl_status db_check_attach(const db_schema *schema, pawl_entity entity,
                            const schema_component *component, const void *value, size_t size);

/* The same for pawl_txn_detach. */
pawl_status db_check_detach(const db_schema *schema, pawl_entity entity,
                            const schema_component *component);

/* The commands that a unit or a serial system has queued and not committed. */
typedef struct own_commands {
    byte_buffer queued;
    command_index index;
} own_commands;

/* Fails unless the fence could apply a spawn that would follow those commands: its unique keys are
 * free, and its cascading links name entities that are alive or queued. */
pawl_status db_check_queued_spawn(pawl_txn *txn, own_commands *own, const command *spawn);

/* PAWL_NOT_FOUND unless the entity is alive and nobody has queued its destroy. PAWL_DENIED if it is
 * not the own row of a parallel unit. */
pawl_status db_check_claim(pawl_txn *txn, own_commands *own, pawl_entity entity);

/* PAWL_NOT_FOUND if the entity has been claimed in this tick. */
pawl_status db_check_unclaimed(const pawl_txn *txn, own_commands *own, pawl_entity entity);

uint64_t db_transaction_limit_bytes(const pawl_db *db);

/* The failure of a call that was given an entity which is not alive. */
pawl_status db_explain_missing(const db_schema *schema, pawl_entity entity);

/* ---- Realms ---- */

/* Null for an entity that is no realm. The entry is valid while the transaction is open. */
realm_entry *db_find_realm(const pawl_txn *txn, pawl_entity realm);

/* Counts a client in the realm `to`, and no longer in `from`. Null stands for neither. */
void db_move_client(pawl_db *db, pawl_entity from, pawl_entity to);

/* ---- Rows ---- */

/* The clusters of an archetype, up to the last with a row that the transaction's snapshot sees. */
uint32_t db_clusters_in_use(const pawl_txn *txn, const schema_archetype *archetype);

/* Returns false if the entity is not alive. */
bool db_find_row(pawl_txn *txn, pawl_entity entity, row_ref *ref);

/* Gives a component's value, or null if the row lacks it or has it disabled. The pointer is valid
 * until the transaction's next call. */
pawl_status db_row_value(pawl_txn *txn, const row_ref *ref, const schema_component *component,
                         const uint8_t **value);

/* Gives the contents of an unbounded field of such a value. They are valid until the next such
 * call, and the value stays valid. */
pawl_status db_contents(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                        const uint8_t **contents);

/* Gives the row's realm and position. `has_point` says whether that is there,
 * enabled and finite. */
pawl_status db_row_location(pawl_txn *txn, const row_ref *ref, pawl_entity *realm, double *point,
                            bool *has_point);

/* Tests every condition of the query except its predicate. */
pawl_status db_row_matches(pawl_txn *txn, const row_ref *ref, const db_query *query,
                           bool *is_match);

/* If the transaction has written a component of a row that it did not spawn, gives the value from
 * before that, and else null. The pointer is valid until the transaction's next call. */
pawl_status db_row_replaced_value(pawl_txn *txn, const row_ref *ref,
                                  const schema_component *component, const uint8_t **value);

/* Calls `visit` for each row that the transaction has given a new entry in the index of a number
 * field. A row may come more than once. */
typedef pawl_status new_key_visitor(void *user, const row_ref *ref, uint64_t key);
pawl_status db_visit_new_keys(pawl_txn *txn, const schema_field *field, new_key_visitor *visit,
                              void *user);

/* Changes one field of a component that the row has enabled. */
pawl_status db_row_write_field(pawl_txn *txn, row_ref *ref, const schema_component *component,
                               const schema_field *field, const void *bytes);

pawl_status db_row_destroy(pawl_txn *txn, row_ref *ref);

/* Detaches a component that the row has enabled, or disables it if it is not attachable. */
pawl_status db_row_end_component(pawl_txn *txn, row_ref *ref, const schema_component *component);

/* A walk up the index of a number field. It can go on in a later transaction. */
typedef struct index_walk {
    const schema_field *field;
    const schema_archetype *archetype; /* takes only rows of this one; or null */
    uint64_t last_key;
    uint64_t next[2]; /* the key and the id to go on from; zeroes at first */
    bool (*skips)(const void *user, const uint64_t *entry); /* by its key and id; or null */
    const void *user;
} index_walk;

/* Gives the walk's next row, or one whose entity is null at the end. */
pawl_status db_walk_index(pawl_txn *txn, index_walk *walk, row_ref *ref);

/* ---- What has changed, for views. The caller has access to all that is watched. ---- */

/* Swaps the list of destroyed entities with the caller's buffer. Returns false if some are missing
 * from it, because there were too many. */
bool db_take_deaths(pawl_db *db, byte_buffer *deaths);

uint32_t db_block_count(const pawl_txn *txn, const schema_archetype *archetype);

/* Counts the rows of a block as seen by a watcher. Unless `refs` is null, it gets the living rows
 * that were unseen, up to BLOCK_ROWS of them, and their number is returned. */
uint32_t db_take_unseen(pawl_txn *txn, const schema_archetype *archetype, uint32_t block_number,
                        uint8_t watcher, row_ref *refs);

/* A hint that a component of these rows, which are of one block, will be read. */
void db_prefetch_values(const row_ref *refs, uint32_t count, const schema_component *component);

#endif
