/* Adds a commit's arrivals and departures to the queues of the systems that get them. */
#include "db/storage/transitions.h"

#include "db/commit/steps.h"
#include "db/txn/contents.h"

#include <inttypes.h>

/* A commit that finds a queue short of full may take it to so many times that. */
enum { OVERFLOW_FACTOR = 4 };

static pawl_status put_departure(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                 byte_buffer *bytes) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const uint8_t *value = NULL;
    uint8_t *copy = NULL;
    uint8_t *at = NULL;
    if (is_stored(component)) {
        PAWL_TRY(row_value(txn, ref, column, &value));
    }
    PAWL_TRY(
        transition_put_departure(txn->world->os, component, ref->entity, value, bytes, &copy, &at));
    for (uint32_t i = 0; value != NULL && i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        const uint8_t *contents = NULL;
        PAWL_TRY(contents_read(txn, field, value, &contents));
        at = packed_put(field, copy, contents, contents_size(field, value), at);
    }
    return PAWL_OK;
}

/* The fence cannot be refused, and the consumer's own commit takes what has waited. */
/* What the commit in progress has added does not count. */
static bool is_full(const db_committer *committer, const event_queue *queue) {
    const uint64_t end = committer->has_reported ? queue->committed_end : queue->end;
    return (end - queue->consumers[0].position) * PACKED_UNIT >= committer->full_queue_bytes;
}

/* A system that empties a full queue is never held up, or two could wait for each other. */
static bool takes_full_queue(const db_committer *committer, const pawl_txn *txn) {
    const event_queue *queue = txn->role == TXN_SYSTEM ? committer->sealer.agenda.reporting : NULL;
    while (queue != NULL && !(is_full(committer, queue) &&
                              strcmp(txn->grant->name, queue->consumers[0].name) == 0)) {
        queue = queue->next_reporting;
    }
    return queue != NULL;
}

static pawl_status hold_up(const db_committer *committer, const pawl_txn *txn,
                           const event_queue *queue) {
    if (txn->role == TXN_ENGINE || takes_full_queue(committer, txn)) {
        return PAWL_OK;
    }
    const pawl_txn *system = txn->parent != NULL ? txn->parent : txn;
    if (system->companion != NULL) {
        system->companion->note_full_queue(system->companion_user);
    }
    return FAIL(PAWL_LIMIT,
                "%" PRIu64 " bytes of arrivals and departures of \"%s\" wait for system \"%s\"; "
                "let it run, or build a schedule without it",
                committer->full_queue_bytes, queue->name, queue->consumers[0].name);
}

static bool may_cause_transition(const db_storage *storage, const command *queued,
                                 const schema_component *component) {
    return queued->archetype->column_of[component->number] != NO_COLUMN ||
           (queued->header.kind == COMMAND_DESTROY &&
            (storage->has_cascade ||
             archetype_may_have(storage->schema, queued->archetype, component)));
}

/* The fence cannot be refused, so its commands are refused while their system commits. */
static pawl_status check_commands(const db_committer *committer, const pawl_txn *txn,
                                  const queued_commands *commands, const event_queue *queue) {
    for (const byte_buffer *part = commands->parts; part < commands->parts + commands->part_count;
         part++) {
        for (size_t offset = 0; offset < part->size;) {
            const command next = command_at(&txn->world->schema, part, offset);
            if (may_cause_transition(&txn->world->storage, &next, queue->component)) {
                return hold_up(committer, txn, queue);
            }
            offset += next.bytes;
        }
    }
    return PAWL_OK;
}

/* A fence that failed would fail again at every open, so it reports what has no room, and goes on.
 */
static pawl_status add_to_queue(db_committer *committer, const pawl_txn *txn, event_queue *queue) {
    const uint64_t most = min_u64(OVERFLOW_FACTOR * committer->full_queue_bytes, MAX_QUEUE_BYTES);
    if (is_full(committer, queue)) {
        PAWL_TRY(hold_up(committer, txn, queue));
    }
    if ((queue->end - queue->consumers[0].position) * PACKED_UNIT + committer->transition.size <=
        most) {
        return transitions_append(txn->world->os, queue, &committer->transition);
    }
    if (txn->role != TXN_ENGINE) {
        return FAIL(PAWL_LIMIT,
                    "over %" PRIu64 " bytes of arrivals and departures of \"%s\" would wait for "
                    "system \"%s\"; split the transaction",
                    most, queue->name, queue->consumers[0].name);
    }
    queue->overflowed++;
    return PAWL_OK;
}

static pawl_status report(db_committer *committer, pawl_txn *txn, const row_ref *ref,
                          uint32_t column, bool is_departure) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const os_table *os = txn->world->os;
    db_agenda *agenda = &committer->sealer.agenda;
    for (event_queue *queue = committer->has_reported ? NULL : agenda->reporting; queue != NULL;
         queue = queue->next_reporting) {
        queue->committed_end = queue->end;
    }
    committer->has_reported = agenda->has_new_events = true;
    committer->transition.size = 0;
    PAWL_TRY(is_departure ? put_departure(txn, ref, column, &committer->transition)
                          : transition_put_arrival(os, ref->entity, &committer->transition));
    for (event_queue *queue = agenda->reporting; queue != NULL; queue = queue->next_reporting) {
        if (queue->component == component) {
            PAWL_TRY(add_to_queue(committer, txn, queue));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_report_transitions(db_committer *committer, pawl_txn *txn,
                                                  const queued_commands *commands) {
    for (const event_queue *queue = commands != NULL ? committer->sealer.agenda.reporting : NULL;
         queue != NULL; queue = queue->next_reporting) {
        if (is_full(committer, queue)) {
            PAWL_TRY(check_commands(committer, txn, commands, queue));
        }
    }
    for (size_t i = 0; i < txn->writes.count; i++) {
        staged_row *row = txn->writes.rows[i];
        uint64_t columns = row->table->reported_columns &
                           (row->destroyed ? UINT64_MAX : row->enabled | row->disabled);
        row_ref ref = {row->entity, row->table, row->spawned ? NULL : row->block,
                       row,         NULL,       row->row};
        if (columns != 0 && ref.block != NULL) {
            (void)row_resolve(&ref, txn->snapshot);
        }
        while (columns != 0) {
            const uint32_t column = take_bit(&columns);
            const bool had = row_was_enabled(&ref, column);
            if (had != (!row->destroyed && row_is_enabled(&ref, column))) {
                PAWL_TRY(report(committer, txn, &ref, column, had));
            }
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE void commit_finish_transitions(db_committer *committer, bool committed) {
    for (event_queue *queue = committer->sealer.agenda.reporting;
         committer->has_reported && queue != NULL; queue = queue->next_reporting) {
        if (!committed) {
            queue->end = queue->committed_end;
        } else if (queue->overflowed > 0) {
            notify(committer->reclaimer.notices, PAWL_ERROR,
                   "%" PRIu64 " arrivals and departures of \"%s\" are lost to system \"%s\": one "
                   "fence made more than its queue can hold",
                   queue->overflowed, queue->name, queue->consumers[0].name);
        }
        queue->overflowed = 0;
    }
    committer->has_reported = false;
    buffer_clear(committer->world->os, &committer->transition);
}
