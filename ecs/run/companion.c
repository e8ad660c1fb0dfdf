/* Saves and restores what a context has done beside its transaction, for savepoints. */
#include "ecs/run/runner.h"

/* A saved_queue for each queue follows it. */
typedef struct saved_context {
    size_t command_bytes;
    uint64_t pending;
    uint64_t counted_bytes;
    uint64_t accepted;
    size_t effect_bytes;
    bool has_destroys;
} saved_context;

typedef struct saved_queue {
    size_t emitted_bytes;
    uint64_t taken[QUEUE_LANES];
} saved_queue;

/* Only the lead takes events, and the slices must not touch its count. */
static bool takes_events(const context *part) {
    return part == &part->execution->lead;
}

static pawl_status save(void *user, byte_buffer *state) {
    context *part = user;
    const system_runner *runner = part->execution->runner;
    const pawl_commands *commands = &part->commands;
    saved_context *saved = (saved_context *)buffer_extend(
        runner->os, state, sizeof *saved + runner->catalog.queue_count * sizeof(saved_queue));
    if (saved == NULL) {
        return PAWL_NO_MEMORY;
    }
    *saved = (saved_context){
        commands->own.queued.size, commands->pending,          commands->bytes,
        commands->accepted,        part->clients.effects.size, commands->has_destroys};
    saved_queue *queues = (saved_queue *)(saved + 1);
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        queues[i].emitted_bytes = part->writers[i].events.size;
        memcpy(queues[i].taken, part->execution->readers[i].taken, sizeof queues[i].taken);
    }
    part->has_savepoints = true;
    return PAWL_OK;
}

static void restore(void *user, const void *state) {
    context *part = user;
    const saved_context *saved = state;
    const saved_queue *queues = (const saved_queue *)(saved + 1);
    pawl_commands *commands = &part->commands;
    commands_cut(commands, saved->command_bytes);
    commands->pending = saved->pending;
    commands->bytes = saved->counted_bytes;
    commands->accepted = saved->accepted;
    commands->has_destroys = saved->has_destroys;
    part->clients.effects.size = saved->effect_bytes;
    for (uint32_t i = 0; i < part->execution->runner->catalog.queue_count; i++) {
        part->writers[i].events.size = queues[i].emitted_bytes;
        if (takes_events(part)) {
            memcpy(part->execution->readers[i].taken, queues[i].taken, sizeof queues[i].taken);
        }
    }
}

static pawl_status inspect_side(void *user, pawl_txn *side) {
    const context *part = user;
    return part->execution->plan->declared.fire != NULL ? timers_defer(part, side) : PAWL_OK;
}

/* Whoever has claimed an entity may have paid for it, so nobody else may succeed in destroying it.
 */
static pawl_status allow_destroy(void *user, pawl_entity entity) {
    context *part = user;
    return db_check_unclaimed(part->txn, &part->commands.own, entity);
}

static void note_full_queue(void *user) {
    const context *part = user;
    atomic_store(&part->execution->was_held_up, true);
}

const txn_companion context_companion = {save, restore, inspect_side, allow_destroy,
                                         note_full_queue};
