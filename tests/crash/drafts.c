/* Random transactions, made on the database and noted for the model. */
#include "modes.h"
#include "trial.h"

#include <inttypes.h>

void draft_begin(trial *run, draft *next, pawl_txn *txn, bool in_place) {
    next->txn = txn;
    next->in_place = in_place;
    next->changes.count = 0;
    next->commands.count = 0;
    world_copy(&next->view, &run->expected.live);
}

static void stage(draft *next, change made) {
    *LIST_ADD(&next->changes) = made;
    world_apply(&next->view, &made);
}

const thing *draft_pick(trial *run, const draft *next, part which) {
    const size_t count = next->view.count;
    const size_t start = dice_below(&run->random, count);
    for (size_t i = 0; i < count; i++) {
        const thing *picked = &next->view.items[(start + i) % count];
        if ((picked->enabled & part_bit(which)) != 0) {
            return picked;
        }
    }
    return NULL;
}

static int64_t random_number(trial *run, const draft *next, part which) {
    dice *random = &run->random;
    if (which == OWNER) {
        const thing *player = draft_pick(run, next, BADGE);
        return player != NULL ? (int64_t)player->entity.id : 0;
    }
    if (which == HOME) {
        const thing *map = draft_pick(run, next, REALM);
        return map != NULL && (map->numbers[REALM] & REALM_CLOSING) == 0 ? (int64_t)map->entity.id
                                                                         : 0;
    }
    /* Under a budget the model must know who goes first. In a single cell, that is by id. */
    if (which == REALM) {
        return dice_below(random, REALM_NUMBERS) & ~REALM_CLOSING &
               (run->options.closing_budget < UINT32_MAX ? ~REALM_HAS_CELLS : ~0);
    }
    if (which == ALARM) {
        return run->expected.next.time_ns + dice_below(random, 64 * ALARM_STEP_NS);
    }
    /* Small numbers give ties in an index, writes of the same value, and pieces of zeroes. */
    return which != BADGE && dice_one_in(random, 3) ? (int64_t)dice_below(random, 3) - 1
                                                    : (int64_t)(dice_roll(random) >> 2);
}

static bool has_staged(const draft *next, pawl_entity entity, part which) {
    bool has = false;
    for (size_t i = 0; i < next->changes.count; i++) {
        const change *made = &next->changes.items[i];
        has |= made->kind == WRITE && made->part == which && made->subject.entity.id == entity.id;
    }
    return has;
}

pawl_status draft_write(trial *run, draft *next, pawl_entity entity, part which, int64_t number) {
    int64_t before = 0;
    if (dice_one_in(&run->random, 2)) {
        PAWL_TRY(part_read(next->txn, entity, which, &before));
        DEMAND(before == world_find(&next->view, entity)->numbers[which],
               "a read of %s of entity %" PRIu64 " is wrong", part_declarations[which].name,
               entity.id);
    }
    PAWL_TRY(part_write(next->txn, entity, which, number));
    change made = {WRITE, which, {.entity = entity}};
    made.subject.numbers[which] = number;
    const pawl_storage storage = part_declarations[which].storage;
    const bool in_place =
        storage == PAWL_TRANSIENT || (storage == PAWL_SINGLE_VERSION && next->in_place);
    if (in_place && world_find(&run->expected.live, entity) != NULL &&
        !has_staged(next, entity, which)) {
        world_apply(&run->expected.live, &made);
        world_apply(&next->view, &made);
    } else {
        stage(next, made);
    }
    return PAWL_OK;
}

static thing random_thing(trial *run, const draft *next, kind which) {
    thing born = {.kind = which, .enabled = parts_of_kind(which)};
    for (part each = 0; each < PARTS; each++) {
        const bool wanted = (born.enabled & part_bit(each)) != 0 &&
                            (each == REALM || !dice_one_in(&run->random, 12));
        born.numbers[each] = wanted ? random_number(run, next, each) : 0;
        if (!wanted || (each == OWNER && born.numbers[each] == 0)) {
            born.enabled &= ~part_bit(each);
        }
    }
    return born;
}

pawl_status draft_spawn(trial *run, draft *next, kind which) {
    thing born = random_thing(run, next, which);
    PAWL_TRY(thing_spawn(next->txn, &born));
    model_issue(&run->expected, born.entity);
    stage(next, (change){.kind = SPAWN, .subject = born});
    return PAWL_OK;
}

pawl_status draft_destroy(draft *next, thing subject) {
    PAWL_TRY(pawl_txn_destroy(next->txn, subject.entity));
    stage(next, (change){.kind = DESTROY, .subject = subject});
    return PAWL_OK;
}

static pawl_status toggle(draft *next, const thing *subject, part which) {
    const char *name = part_declarations[which].name;
    PAWL_TRY((subject->enabled & part_bit(which)) != 0
                 ? pawl_txn_disable(next->txn, subject->entity, name)
                 : pawl_txn_enable(next->txn, subject->entity, name));
    stage(next, (change){TOGGLE, which, *subject});
    return PAWL_OK;
}

static pawl_status teleport(trial *run, draft *next, thing walker) {
    int64_t spot[2];
    walker.numbers[HOME] = random_number(run, next, HOME);
    walker.numbers[SPOT] = random_number(run, next, SPOT);
    part_encode(SPOT, walker.numbers[SPOT], spot);
    PAWL_TRY(pawl_txn_teleport(next->txn, walker.entity,
                               (pawl_entity){(uint64_t)walker.numbers[HOME]}, spot, sizeof spot));
    stage(next, (change){WRITE, HOME, walker});
    stage(next, (change){WRITE, SPOT, walker});
    tally("teleports", 1);
    return PAWL_OK;
}

/* The commit would refuse what has entered a map that it closes. */
static pawl_status change_map(trial *run, draft *next, thing map, bool closes) {
    const int64_t kept = REALM_CLOSING | REALM_HAS_CELLS;
    return closes && next->changes.count == 0
               ? draft_destroy(next, map)
               : draft_write(run, next, map.entity, REALM,
                             (map.numbers[REALM] & kept) |
                                 (random_number(run, next, REALM) & ~kept));
}

static bool wants_more(trial *run, const draft *next) {
    return dice_below(&run->random, 2 * (size_t)run->population) >= next->view.count;
}

static pawl_status random_change(trial *run, draft *next) {
    dice *random = &run->random;
    const uint32_t choice = dice_below(random, 10);
    if (next->view.count == 0 || (choice < 3 && wants_more(run, next))) {
        return draft_spawn(run, next, dice_below(random, KINDS));
    }
    const thing subject = next->view.items[dice_below(random, next->view.count)];
    if (subject.kind == MAP) {
        return change_map(run, next, subject, choice < 7);
    }
    if (choice < 3) {
        return draft_destroy(next, subject);
    }
    const uint32_t parts = parts_of_kind(subject.kind);
    if (subject.kind == WALKER && subject.enabled == parts && choice > 6) {
        return teleport(run, next, subject);
    }
    part which = dice_below(random, PARTS);
    while ((parts & part_bit(which)) == 0) {
        which = dice_below(random, PARTS);
    }
    const bool is_enabled = (subject.enabled & part_bit(which)) != 0;
    if (which != OWNER && which != BADGE && (!is_enabled || choice == 3)) {
        return toggle(next, &subject, which);
    }
    const int64_t number = random_number(run, next, which);
    return is_enabled && (which != OWNER || number != 0)
               ? draft_write(run, next, subject.entity, which, number)
               : PAWL_OK;
}

pawl_status draft_random_changes(trial *run, draft *next) {
    dice *random = &run->random;
    /* Large commits fill a large world, and span several segments. */
    const bool is_sparse = next->view.count < run->population / 2;
    if (dice_one_in(random, is_sparse ? 3 : 60)) {
        const kind which = is_sparse ? dice_below(random, BOOK) : BOOK;
        for (uint32_t left = is_sparse ? run->population / 2 : 14; left > 0; left--) {
            PAWL_TRY(draft_spawn(run, next, which));
        }
    }
    for (uint32_t left = 1 + dice_below(random, 5); left > 0; left--) {
        PAWL_TRY(random_change(run, next));
    }
    return PAWL_OK;
}

void draft_random_commands(trial *run, draft *next, pawl_commands *commands) {
    dice *random = &run->random;
    for (uint32_t left = dice_below(random, 3); left > 0; left--) {
        change queued = {.kind = wants_more(run, next) || next->view.count == 0 ? SPAWN : DESTROY};
        bool is_queued = false;
        if (queued.kind == SPAWN) {
            queued.subject = random_thing(run, next, dice_below(random, MAP));
            is_queued = thing_queue(commands, &queued.subject);
        } else {
            const bool undoes = next->commands.count > 0 && dice_one_in(random, 4);
            queued.subject = undoes ? next->commands.items[0].subject
                                    : next->view.items[dice_below(random, next->view.count)];
            is_queued = pawl_commands_destroy(commands, queued.subject.entity);
        }
        if (!trial_accepts(run, is_queued ? PAWL_OK : PAWL_NO_MEMORY)) {
            return;
        }
        *LIST_ADD(&next->commands) = queued;
    }
}

void draft_detour(trial *run, draft *next, pawl_commands *commands) {
    const size_t change_count = next->changes.count;
    const size_t command_count = next->commands.count;
    pawl_savepoint savepoint;
    if (!trial_accepts(run, pawl_txn_savepoint(next->txn, &savepoint))) {
        return;
    }
    trial_accepts(run, draft_random_changes(run, next));
    if (commands != NULL) {
        draft_random_commands(run, next, commands);
    }
    if (dice_one_in(&run->random, 4)) {
        draft_detour(run, next, commands);
    }
    if (dice_one_in(&run->random, 4)) {
        trial_accepts(run, pawl_txn_release(next->txn, savepoint));
    } else if (trial_accepts(run, pawl_txn_rollback_to(next->txn, savepoint))) {
        /* What was written in place stays, and is in the live world already. */
        next->changes.count = change_count;
        next->commands.count = command_count;
        world_copy(&next->view, &run->expected.live);
        for (size_t i = 0; i < change_count; i++) {
            world_apply(&next->view, &next->changes.items[i]);
        }
        tally(SAVEPOINT_ROLLBACKS, 1);
    }
}

pawl_txn_options own_random_options(trial *run) {
    pawl_txn_options options = {.durability = PAWL_IMMEDIATE + dice_below(&run->random, 3)};
    options.discipline = dice_one_in(&run->random, 3) ? PAWL_TICK_FENCE : PAWL_COMMIT;
    return options;
}

bool has_cut_commands(const trial *run) {
    return !run->is_ticking && is_in_tick(&run->expected.next) &&
           run->expected.next.commands.count > 0;
}

bool own_begin(trial *run, pawl_context *context, pawl_txn_options options) {
    pawl_txn *txn = NULL;
    if (!trial_accepts(run, context != NULL ? pawl_context_begin_side(context, &options, &txn)
                                            : pawl_txn_begin(run->db, &options, &txn))) {
        return false;
    }
    if (options.discipline == PAWL_TICK_FENCE && has_cut_commands(run)) {
        model_apply_commands(&run->expected);
    }
    draft_begin(run, &run->own, txn, options.discipline == PAWL_TICK_FENCE);
    return true;
}

/* An Immediate commit that has staged nothing seals, unless all that it could read is sealed. */
static void vouch_for_reads(trial *run, bool succeeded) {
    model *expected = &run->expected;
    const outcome *last = &expected->seals.items[expected->seals.count - 1];
    /* After a fault, the last seal of the model may be one that failed. */
    if (last->tsn < expected->next.tsn || run->host.has_struck ||
        world_difference(&last->things, &expected->live) != NULL) {
        model_seal(expected);
    }
    if (succeeded) {
        model_acknowledge(expected, expected->next.tsn, 0);
        tally("Immediate commits of nothing", 1);
    }
}

void own_commit(trial *run, pawl_durability durability) {
    const bool must_refuse = run->host.lost_a_write;
    pawl_tsn tsn = {0};
    const pawl_status status = pawl_txn_commit(run->own.txn, &tsn);
    const bool succeeded = trial_accepts(run, status);
    if (has_cut_commands(run) && run->own.changes.count > 0 &&
        trial_stats(run).tsn.number > run->expected.next.tsn) {
        model_apply_commands(&run->expected);
    }
    if (run->own.changes.count == 0 && durability == PAWL_IMMEDIATE) {
        vouch_for_reads(run, succeeded);
    }
    if (run->own.changes.count == 0 || (!succeeded && status != PAWL_OUTCOME_UNKNOWN)) {
        return;
    }
    DEMAND(!must_refuse, "a commit was taken after a write had failed");
    model_commit(&run->expected, &run->own.changes, &run->own.commands);
    run->outside_tsn = tsn.number;
    if (run->is_ticking) {
        /* A crash now counts as the failure of the side-transaction's system. */
        run->expected.next.turns_over = run->next_turn;
    }
    if (!run->is_ticking || durability != PAWL_DEFERRED) {
        model_seal(&run->expected);
    }
    DEMAND(tsn.number == run->expected.next.tsn, "commit %" PRIu64 " should be %" PRIu64,
           tsn.number, run->expected.next.tsn);
    if (succeeded && durability == PAWL_IMMEDIATE) {
        model_acknowledge_all(&run->expected);
    } else if (durability == PAWL_GROUP) {
        run->group_tsn = tsn.number;
    }
}

void own_random_transaction(trial *run, pawl_context *context) {
    const pawl_txn_options options = own_random_options(run);
    if (!own_begin(run, context, options)) {
        return;
    }
    /* A call that fails changes nothing, so what came before it can still commit. */
    if (!dice_one_in(&run->random, 12)) {
        trial_accepts(run, draft_random_changes(run, &run->own));
    }
    if (dice_one_in(&run->random, 5)) {
        draft_detour(run, &run->own, NULL);
    }
    if (dice_one_in(&run->random, 10)) {
        DEMAND_OK(pawl_txn_rollback(run->own.txn));
    } else {
        own_commit(run, options.durability);
    }
}
