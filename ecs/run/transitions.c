#include "ecs/run/transitions.h"

#include "ecs/run/events.h"
#include "ecs/run/runner.h"

typedef struct transition_reader {
    event_queue *queue;
    uint64_t end;       /* of the run's share */
    byte_buffer stored; /* that share, as it is stored */
    byte_buffer list;   /* of pawl_transition */
    bool is_copied;     /* also between runs, whose share is nothing */
    atomic_bool was_asked_for;
} transition_reader;

static pawl_status list_consumers(system_runner *runner, byte_buffer *consumers) {
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *execution = &runner->executions[i];
        const system_plan *plan = execution->plan;
        if (plan->transition_count > 0 &&
            (execution->transitions = memory_zeroed(
                 runner->os, plan->transition_count * sizeof(transition_reader))) == NULL) {
            return FAIL_MEMORY();
        }
        for (uint32_t k = 0; k < plan->transition_count; k++) {
            PAWL_TRY(buffer_append(runner->os, consumers,
                                   &(transition_consumer){plan->name, plan->transitions[k], NULL},
                                   sizeof(transition_consumer)));
        }
    }
    return PAWL_OK;
}

pawl_status transitions_open(system_runner *runner) {
    byte_buffer listed = {0};
    pawl_status status = list_consumers(runner, &listed);
    transition_consumer *consumers = (transition_consumer *)listed.data;
    if (status == PAWL_OK) {
        status = db_adopt_transitions(runner->db, consumers, listed.size / sizeof *consumers,
                                      &runner->stats.events_unclaimed);
    }
    for (size_t i = 0; status == PAWL_OK && consumers != NULL && i < runner->catalog.system_count;
         i++) {
        system_execution *execution = &runner->executions[i];
        for (uint32_t k = 0; k < execution->plan->transition_count; k++) {
            execution->transitions[k].queue = consumers++->queue;
            execution->transitions[k].is_copied = true;
        }
    }
    buffer_release(runner->os, &listed);
    return status;
}

void transitions_close(system_execution *closed) {
    const os_table *os = closed->runner->os;
    for (uint32_t i = 0; closed->transitions != NULL && i < closed->plan->transition_count; i++) {
        buffer_release(os, &closed->transitions[i].stored);
        buffer_release(os, &closed->transitions[i].list);
    }
    memory_release(os, closed->transitions);
}

/* The list is first one of pairs, an id and an offset, which are sorted and then rewritten in
 * place. */
static pawl_status make_list(const os_table *os, transition_reader *reader) {
    _Static_assert(sizeof(pawl_transition) == 2 * sizeof(uint64_t),
                   "a transition is as long as a pair");
    const uint8_t *stored = reader->stored.data;
    for (size_t at = 0; at < reader->stored.size;
         at += (size_t)transition_at(stored + at).units * PACKED_UNIT) {
        PAWL_TRY(buffer_append(os, &reader->list,
                               (uint64_t[]){transition_at(stored + at).entity.id, at},
                               sizeof(pawl_transition)));
    }
    PAWL_TRY(sort_entries(os, (uint64_t *)reader->list.data,
                          reader->list.size / sizeof(pawl_transition), 1));
    for (size_t at = 0; at < reader->list.size; at += sizeof(pawl_transition)) {
        uint64_t offset = 0;
        memcpy(&offset, reader->list.data + at + sizeof offset, sizeof offset);
        const transition_header header = transition_at(stored + offset);
        memcpy(reader->list.data + at,
               &(pawl_transition){header.entity, header.is_departure != 0
                                                     ? stored + offset + sizeof header
                                                     : NULL},
               sizeof(pawl_transition));
    }
    return PAWL_OK;
}

static pawl_status copy_share(const system_execution *running, transition_reader *reader) {
    if (!reader->is_copied) {
        reader->stored.size = reader->list.size = 0;
        PAWL_TRY(db_copy_transitions(running->db, reader->queue, reader->end, &reader->stored));
        PAWL_TRY(make_list(running->runner->os, reader));
        reader->is_copied = true;
    }
    return PAWL_OK;
}

static size_t count_given(const transition_reader *reader) {
    return atomic_load(&reader->was_asked_for) ? reader->list.size / sizeof(pawl_transition) : 0;
}

/* A system that runs again in the finish of a cut tick has had that tick's share. */
OUT_OF_LINE void transitions_begin_run(system_execution *running) {
    for (uint32_t i = 0; i < running->plan->transition_count; i++) {
        transition_reader *reader = &running->transitions[i];
        reader->is_copied = running->part == PART_RUNS_AGAIN;
        reader->end = db_get_transitions_end(running->db, reader->queue);
    }
}

OUT_OF_LINE pawl_status transitions_pass_gate(system_execution *running, bool runs) {
    for (uint32_t i = 0; i < running->plan->transition_count; i++) {
        atomic_store(&running->transitions[i].was_asked_for, false);
    }
    for (uint32_t i = 0; runs && running->plan->is_parallel && i < running->plan->transition_count;
         i++) {
        PAWL_TRY(copy_share(running, &running->transitions[i]));
    }
    return PAWL_OK;
}

bool transitions_are_held(const system_execution *running) {
    for (uint32_t i = 0; i < running->plan->transition_count; i++) {
        if (count_given(&running->transitions[i]) > 0) {
            return true;
        }
    }
    return false;
}

void transitions_take(system_execution *running) {
    for (const transition_reader *reader = running->transitions;
         reader < running->transitions + running->plan->transition_count; reader++) {
        if (count_given(reader) > 0) {
            db_take_transitions(running->db, reader->queue, reader->end);
        }
    }
}

void transitions_count_failure(system_execution *failed) {
    for (uint32_t i = 0; i < failed->plan->transition_count; i++) {
        const transition_reader *reader = &failed->transitions[i];
        event_consumer *consumer = &reader->queue->consumers[0];
        const size_t count = count_given(reader);
        consumer->failures =
            (uint32_t)min_u64((uint64_t)consumer->failures + (count > 0), MAX_CONSUMER_FAILURES);
        if (count > 0 && consumer->failures == MAX_CONSUMER_FAILURES &&
            db_set_events_aside(failed->db, reader->queue, consumer, reader->end) == PAWL_OK) {
            consumer->failures = 0;
            failed->transitions_set_aside += count;
            notify(db_get_notifier(failed->db), PAWL_ERROR,
                   "%zu arrivals and departures of \"%s\" are set aside: system \"%s\" has failed "
                   "on them %d times in a row",
                   count, reader->queue->name, consumer->name, MAX_CONSUMER_FAILURES);
        }
    }
}

OUT_OF_LINE void transitions_end_run(system_execution *ran) {
    for (uint32_t i = 0; i < ran->plan->transition_count; i++) {
        buffer_clear(ran->runner->os, &ran->transitions[i].stored);
        buffer_clear(ran->runner->os, &ran->transitions[i].list);
        atomic_store(&ran->transitions[i].was_asked_for, false);
        ran->transitions[i].is_copied = true;
    }
}

pawl_status pawl_context_transitions(pawl_context *exposed, const char *component, size_t size,
                                     const pawl_transition **transitions, size_t *count) {
    REQUIRE(transitions);
    REQUIRE(count);
    *transitions = NULL;
    *count = 0;
    REQUIRE(exposed);
    const system_execution *running = ((context *)exposed)->execution;
    for (uint32_t i = 0; i < running->plan->transition_count; i++) {
        const schema_component *listed = running->plan->transitions[i];
        if (name_equals(name_of(component), listed->name)) {
            PAWL_TRY(size == declared_size(listed) ? PAWL_OK : value_explain_size(listed, size));
            transition_reader *reader = &running->transitions[i];
            const pawl_status copied = copy_share(running, reader);
            error_save(&((context *)exposed)->misuse, copied);
            PAWL_TRY(copied);
            atomic_store(&reader->was_asked_for, true);
            *count = count_given(reader);
            *transitions = *count > 0 ? (const pawl_transition *)reader->list.data : NULL;
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_DENIED, "system \"%s\" does not have component \"%.200s\" in `transitions`",
                running->plan->name, name_of(component).text);
}

/* The caller may point anywhere, so the handle is followed only within the run's own copy. */
pawl_status pawl_context_lost_contents(pawl_context *exposed, const void *member,
                                       const void **elements) {
    REQUIRE(elements);
    *elements = NULL;
    REQUIRE(exposed);
    const system_execution *running = ((context *)exposed)->execution;
    for (uint32_t i = 0; i < running->plan->transition_count; i++) {
        const byte_buffer *stored = &running->transitions[i].stored;
        const size_t offset = (uintptr_t)member - (uintptr_t)stored->data;
        if (offset >= stored->size || stored->size - offset < sizeof(value_handle)) {
            continue;
        }
        const value_handle handle = handle_at(member);
        if (handle_is_zero(handle) ||
            (handle.owner == HANDLE_PACKED && handle.place < stored->size - offset)) {
            *elements = handle_contents(NULL, member);
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_INVALID, "`member` must point to an unbounded member of a lost value of this "
                              "run, and not to a copy");
}
