/* A context's transactions, and the commit that ends a system's run. */
#include "ecs/run/events.h"
#include "ecs/run/runner.h"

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
    buffer_release(runner->os, &closed->commands.queued);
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
    return db_begin_system(execution->db, running->grant, &execution->plan->txn_options,
                           execution->lead.txn, &running->txn);
}

pawl_status context_after_body(context *running, pawl_status returned) {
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

static context *context_at(system_execution *running, uint32_t number) {
    return number == 0 ? &running->lead : &running->slices[number - 1];
}

static pawl_status commit_all(system_execution *running) {
    context *lead = &running->lead;
    queued_commands commands = {running->command_parts, 0, NULL};
    for (uint32_t i = 0; i <= running->slice_count; i++) {
        const context *part = context_at(running, i);
        if (part->staged.size > 0) {
            PAWL_TRY(db_adopt_units(lead->txn, part->txn, &part->staged));
        }
        if (part->commands.queued.size > 0) {
            running->command_parts[commands.part_count++] = part->commands.queued;
            commands.lingering =
                part->commands.has_destroys ? &running->plan->destroy_access : commands.lingering;
        }
    }
    if (lead->txn == NULL && commands.part_count == 0) {
        return PAWL_OK;
    }

    PAWL_TRY(context_begin(lead));
    return db_commit_system(lead->txn, commands.part_count > 0 ? &commands : NULL);
}

/* Ends a context's transaction, and keeps or drops its commands, client effects and events. */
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
    commands->queued.size = commands->supply_count = 0;
    commands->has_destroys = false;
    pawl_clients *clients = &part->clients;
    clients->committed_bytes = clients->effects.size =
        committed ? clients->effects.size : clients->committed_bytes;
    if (part->uses_queues) {
        events_settle(part, committed);
    }
}

pawl_status execution_commit(system_execution *running, pawl_status status) {
    if (status == PAWL_OK) {
        status = commit_all(running);
    }
    for (uint32_t i = 0; i <= running->slice_count; i++) {
        settle(context_at(running, i), status == PAWL_OK);
    }
    return status;
}

void execution_check_invariants(const system_execution *ran) {
    for (uint32_t i = 0; i <= ran->slice_count; i++) {
        const context *part = i == 0 ? &ran->lead : &ran->slices[i - 1];
        ASSERT(part->txn == NULL && part->sides == NULL);
        ASSERT(part->staged.size == 0 && part->commands.queued.size == 0);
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
