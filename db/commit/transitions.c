/* Adds a commit's arrivals and departures to the queues of the systems that get them. */
#include "db/storage/transitions.h"

#include "db/commit/steps.h"
#include "db/txn/contents.h"

#include <pawl/runtime.h>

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
static pawl_status check_room(const pawl_txn *txn, const event_queue *queue) {
    const event_consumer *consumer = &queue->consumers[0];
    if ((queue->committed_end - consumer->position) * PACKED_UNIT < PAWL_DEFAULT_QUEUE_BYTES ||
        txn->role == TXN_ENGINE ||
        (txn->role == TXN_SYSTEM && strcmp(txn->grant->name, consumer->name) == 0)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_LIMIT,
                "%d bytes of arrivals and departures of \"%s\" wait for system \"%s\"; let it run, "
                "or build a schedule without it",
                PAWL_DEFAULT_QUEUE_BYTES, queue->name, consumer->name);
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
            PAWL_TRY(check_room(txn, queue));
            PAWL_TRY(transitions_append(os, queue, &committer->transition));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_report_transitions(db_committer *committer, pawl_txn *txn) {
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
         !committed && committer->has_reported && queue != NULL; queue = queue->next_reporting) {
        queue->end = queue->committed_end;
    }
    committer->has_reported = false;
    buffer_clear(committer->world->os, &committer->transition);
}
