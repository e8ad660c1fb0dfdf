/* A context's transactions, and the commit that ends a system's run. */
#include "ecs/run/events.h"
#include "ecs/run/runner.h"
#include "ecs/run/transitions.h"

pawl_status context_open(context *opened, system_execution *execution, const access_grant *grant) {
    opened->execution = execution;
    opened->grant = grant;
    opened->commands.context = opened;
    opened->grid.context = opened;
    opened->clients.context = opened;
    opened->writers = memory_zeroed(execution->runner->os,
                                    execution->runner->catalog.queue_count * sizeof(pawl_writer));
    return opened->writers != NULL ? PAWL_OK : FAIL_MEMORY();
}

void context_close(context *closed) {
    if (closed->writers == NULL) {
        return;
    }
    const system_runner *runner = closed->execution->runner;
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        buffer_release(runner->os, &closed->writers[i].events);
    }
    buffer_release(runner->os, &closed->commands.own.queued);
    buffer_release(runner->os, &closed->commands.scratch);
    command_index_release(&closed->commands.own.index, runner->os);
    buffer_release(runner->os, &closed->clients.effects);
    memory_release(runner->os, closed->commands.supplies);
    memory_release(runner->os, closed->writers);
    buffer_release(runner->os, &closed->staged);
}

pawl_status context_begin(context *running) {
    const system_execution *execution = running->execution;
    if (running->txn != NULL) {
        return PAWL_OK;
    }
    if (execution->db == NULL) {
        return FAIL(PAWL_MISUSE, "the runtime has no database");
    }
    /* A slice shares the lead's snapshot, which the lead keeps open. */
    ASSERT(running == &execution->lead || execution->lead.txn != NULL);
    PAWL_TRY(db_begin_system(execution->db, running->grant, execution->turn, execution->lead.txn,
                             &running->txn));
    db_accompany(running->txn, &context_companion, running);
    return PAWL_OK;
}

pawl_status context_after_body(context *running, pawl_status returned) {
    if (UNLIKELY(running->has_savepoints)) {
        db_end_savepoints(running->txn);
        running->has_savepoints = false;
    }

    if (LIKELY(returned == PAWL_OK && running->sides == NULL &&
               running->misuse.status == PAWL_OK)) {
        return PAWL_OK;
    }
    if (running->misuse.status != PAWL_OK) {
        returned = error_restore(&running->misuse);
        running->misuse.status = PAWL_OK;
    } else if (returned == PAWL_OK) {
        returned = FAIL(PAWL_MISUSE, "it left a side-transaction open, which was rolled back");
    }
    while (running->sides != NULL) {
        db_end(running->sides);
    }
    return returned;
}

typedef struct run_outcome {
    system_execution *execution;
    turn_state reached;
    bool changes_stored_queue;
    bool takes_transitions;
    bool concerns_clients;
    bool ends_newness;
} run_outcome;

static void apply_outcome(void *user) {
    const run_outcome *outcome = user;
    system_execution *running = outcome->execution;
    if (running->runner->catalog.queue_count > 0) {
        events_commit(running, outcome->reached == TURN_RAN);
    }
    if (outcome->changes_stored_queue) {
        db_note_events(running->db);
    }
    if (outcome->takes_transitions) {
        transitions_take(running);
    }
    if (outcome->concerns_clients) {
        running->runner->hub_calls->commit(running, outcome->reached);
    }
    if (outcome->ends_newness) {
        db_end_newness(running->db);
    }
    if (outcome->reached == TURN_FIRING && running->turn != NULL) {
        running->turn->progress = running->firings;
    }
    execution_set_turn(running, outcome->reached);
}

/* Gives the lead what the slices have staged, and lists the commands of all. */
static pawl_status gather(system_execution *running, queued_commands *commands,
                          run_outcome *outcome) {
    context *lead = &running->lead;
    uint64_t command_bytes = 0;
    for (uint32_t i = 0; i <= running->slice_count; i++) {
        const context *part = context_at(running, i);
        if (part != lead && part->txn != NULL) {
            PAWL_TRY(db_adopt_units(lead->txn, part->txn, &part->staged));
        }
        if (part->commands.own.queued.size > 0) {
            running->command_parts[commands->part_count++] = part->commands.own.queued;
            commands->lingering =
                part->commands.has_destroys ? &running->plan->destroy_access : commands->lingering;
            commands->has_keys |= part->commands.has_keys;
            command_bytes += part->commands.bytes;
        }
        outcome->concerns_clients |= part->clients.is_used;
    }
    if (commands->part_count > 0) {
        PAWL_TRY(commands_check_bytes(running, command_bytes));
        PAWL_TRY(context_begin(lead));
    }
    return PAWL_OK;
}

static pawl_status commit_all(system_execution *running, turn_state reached) {
    const system_runner *runner = running->runner;
    queued_commands commands = {.parts = running->command_parts};
    run_outcome outcome = {.execution = running,
                           .reached = reached,

                           .ends_newness = running->lead.exposed.worker < 0 && running->db != NULL};
    outcome.takes_transitions =
        UNLIKELY(running->transitions != NULL) && transitions_are_held(running);
    bool needs_lock = reached == TURN_FIRING || outcome.ends_newness || outcome.takes_transitions;
    PAWL_TRY(gather(running, &commands, &outcome));
    if (runner->catalog.queue_count > 0) {
        PAWL_TRY(events_prepare(running));
        outcome.changes_stored_queue = events_change_stored(running);
    }
    if (outcome.concerns_clients) {
        PAWL_TRY(runner->hub_calls->prepare(running, reached, &needs_lock));
    }
    if (running->db == NULL) {
        apply_outcome(&outcome);
        return PAWL_OK;
    }
    const run_effects effects = {apply_outcome, &outcome,
                                 needs_lock || outcome.changes_stored_queue};
    return db_commit_system(running->db, running->lead.txn,
                            commands.part_count > 0 ? &commands : NULL, &effects);
}

/* Ends a context's transaction, keeps or drops its client effects, and empties its buffers. */
static void settle(context *part, bool committed) {
    ASSERT(part->sides == NULL);
    system_execution *execution = part->execution;
    if (part->txn != NULL) {
        db_end(part->txn);
        part->txn = NULL;
    }
    part->staged.size = 0;
    pawl_commands *commands = &part->commands;
    execution->commands_queued += committed ? commands->accepted : 0;
    execution->commands_refused += commands->refused;
    commands->accepted = commands->refused = 0;
    commands->pending = commands->committed_pending =
        committed ? commands->pending : commands->committed_pending;
    commands->bytes = commands->committed_bytes =
        committed ? commands->bytes : commands->committed_bytes;
    if (commands->own.queued.size > 0) {
        command_index_clear(&commands->own.index, execution->runner->os, 0);
        buffer_clear(execution->runner->os, &commands->own.queued);
    }
    commands->supply_count = 0;
    commands->has_destroys = commands->has_keys = false;
    pawl_clients *clients = &part->clients;
    clients->committed_bytes = clients->effects.size =
        committed ? clients->effects.size : clients->committed_bytes;
    if (clients->is_used) {
        clients->is_used = clients->has_asked[JOINS] = clients->has_asked[DEPARTURES] = false;
        memset(clients->read_types, 0, sizeof clients->read_types);
    }
    if (part->uses_queues) {
        events_clear(part);
    }
}

pawl_status execution_commit(system_execution *running, pawl_status status, turn_state reached) {
    if (status == PAWL_OK) {
        status = commit_all(running, reached);
    }
    if (UNLIKELY(status != PAWL_OK) && reached != TURN_FIRING && running->runner->hub != NULL &&
        running->lead.exposed.worker >= 0) {
        saved_error failure = {0};
        error_save(&failure, status);
        running->runner->hub_calls->fail(running);
        (void)error_restore(&failure);
    }

    for (uint32_t i = 0; i <= running->slice_count; i++) {
        settle(context_at(running, i), status == PAWL_OK);
    }
    return status;
}

static void apply_failure(void *user) {
    system_execution *failed = user;
    if (failed->failed_on_events) {
        events_count_failure(failed);
        transitions_count_failure(failed);
    }
    static const turn_state states[] = {[SKIPS_NOBODY] = TURN_PASSED,
                                        [SKIPS_DEPENDENTS] = TURN_FAILED_ON_DATA,
                                        [SKIPS_ALL_LATER] = TURN_FAILED};
    execution_set_turn(failed,
                       system_has_handler(failed->plan) ? TURN_FAILED : states[failed->reach]);
}

/* A system that a full queue has held up skips nobody, or the consumer might never catch up. Nor
 * are the events that wait for it to blame. */
void execution_record_failure(system_execution *failed, pawl_status status) {
    const bool is_harmless = system_has_handler(failed->plan) || atomic_load(&failed->was_held_up);
    failed->failed_on_events = !atomic_load(&failed->was_held_up) &&
                               (events_are_stored_for(failed) || transitions_are_held(failed));
    failed->failed_on_data = is_harmless || failed->failed_on_events ||
                             atomic_load(&failed->has_heard_clients) || status == PAWL_DUPLICATE ||
                             status == PAWL_NOT_FOUND || status == PAWL_DISABLED;
    failed->reach = failed->failed_on_data ? SKIPS_DEPENDENTS : SKIPS_ALL_LATER;
    failed->reach = is_harmless ? SKIPS_NOBODY : failed->reach;

    if (failed->db != NULL) {
        const run_effects effects = {apply_failure, failed, failed->failed_on_events};
        (void)db_commit_system(failed->db, NULL, NULL, &effects); /* only a transaction can fail */
    }
}

void execution_check_invariants(const system_execution *ran) {
    for (uint32_t i = 0; i <= ran->slice_count; i++) {
        const context *part = i == 0 ? &ran->lead : ran->slices[i - 1];
        ASSERT(part->txn == NULL && part->sides == NULL);
        ASSERT(part->staged.size == 0 && part->commands.own.queued.size == 0);
        ASSERT(part->clients.effects.size == part->clients.committed_bytes);
    }
}

pawl_txn *pawl_context_txn(pawl_context *exposed) {
    context *running = (context *)exposed;
    if (running == NULL || running->execution->db == NULL) {
        return NULL;
    }
    error_save(&running->misuse, context_begin(running));
    return running->txn;
}

pawl_status pawl_context_begin_side(pawl_context *exposed, const pawl_txn_options *options,
                                    pawl_txn **txn) {
    context *running = (context *)exposed;
    REQUIRE(txn);
    *txn = NULL;
    REQUIRE(exposed);
    const pawl_txn_options chosen = options != NULL ? *options : (pawl_txn_options){0};
    PAWL_TRY(txn_check_options(&chosen));
    /* The system's snapshot comes first, so that it never sees the side-transaction. */
    PAWL_TRY(context_begin(running));
    return db_begin_side(running->txn, &chosen, &running->sides, txn);
}
