#include "model.h"

#include "editions.h"
#include "verdict.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static outcome copy_outcome(const outcome *from) {
    outcome copy = *from;
    copy.things = (world){0};
    copy.commands = (change_list){0};
    world_copy(&copy.things, &from->things);
    changes_append(&copy.commands, &from->commands);
    return copy;
}

static void free_outcome(outcome *freed) {
    free(freed->things.items);
    free(freed->commands.items);
}

static void forget_seals(model *expected, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free_outcome(&expected->seals.items[i]);
    }
    expected->seals.count -= count;
    memmove(expected->seals.items, expected->seals.items + count,
            expected->seals.count * sizeof(outcome));
}

void model_open(model *expected) {
    *expected = (model){0};
    model_seal(expected);
}

void model_close(model *expected) {
    forget_seals(expected, expected->seals.count);
    free_outcome(&expected->next);
    free(expected->seals.items);
    free(expected->live.items);
    free(expected->ids.items);
}

void model_issue(model *expected, pawl_entity entity) {
    for (size_t i = 0; i < expected->ids.count; i++) {
        DEMAND(expected->ids.items[i] != entity.id, "id %" PRIu64 " was issued again", entity.id);
    }
    *LIST_ADD(&expected->ids) = entity.id;
}

void model_commit(model *expected, const change_list *changes, const change_list *commands) {
    for (size_t i = 0; i < changes->count; i++) {
        world_apply(&expected->live, &changes->items[i]);
    }
    changes_append(&expected->next.commands, commands);
    expected->next.tsn++;
}

void model_begin_tick(model *expected, int64_t delta_ns) {
    model_end_tick(expected);
    expected->next.ticks_begun++;
    expected->next.turns_over = 0;
    expected->next.delta_ns = delta_ns;
    expected->next.time_ns += delta_ns;
}

void model_end_tick(model *expected) {
    expected->next.ticks_fenced = expected->next.ticks_begun;
}

/* All spawns and then all destroys. Returns whether that is a commit. */
static bool run_commands(world *in, const change_list *commands) {
    bool commits = false;
    for (change_kind turn = SPAWN; turn <= DESTROY; turn++) {
        for (size_t i = 0; i < commands->count; i++) {
            const change *next = &commands->items[i];
            if (next->kind == turn) {
                commits |= turn == SPAWN || world_find(in, next->subject.entity) != NULL;
                world_apply(in, next);
            }
        }
    }
    world_drop_orphans(in);
    return commits;
}

static void finish_commands(outcome *state) {
    state->tsn += run_commands(&state->things, &state->commands);
    state->commands.count = 0;
}

bool model_commands_commit(const model *expected) {
    world copy = {0};
    world_copy(&copy, &expected->live);
    const bool commits = run_commands(&copy, &expected->next.commands);
    free(copy.items);
    return commits;
}

void model_apply_commands(model *expected) {
    expected->next.tsn += run_commands(&expected->live, &expected->next.commands);
    expected->next.commands.count = 0;
}

uint32_t model_close_maps(model *expected, uint32_t budget) {
    const uint32_t destroyed = world_close_maps(&expected->live, budget);
    expected->next.tsn += destroyed > 0;
    return destroyed;
}

void model_log_fence(model *expected) {
    if (!is_in_tick(&expected->next)) {
        model_apply_commands(expected);
    }
    model_seal(expected);
    expected->seals.items[expected->seals.count - 1].is_fence = true;
}

void model_seal(model *expected) {
    expected->next.issued = expected->ids.count;
    world_copy(&expected->next.things, &expected->live);
    *LIST_ADD(&expected->seals) = copy_outcome(&expected->next);
}

void model_acknowledge_all(model *expected) {
    forget_seals(expected, expected->seals.count - 1);
}

void model_acknowledge(model *expected, uint64_t tsn, uint64_t ticks) {
    size_t at = 0;
    while (expected->seals.items[at].tsn < tsn || expected->seals.items[at].ticks_fenced < ticks) {
        DEMAND(++at < expected->seals.count,
               "commit %" PRIu64 " and %" PRIu64 " ticks were reported durable before their seal",
               tsn, ticks);
    }
    forget_seals(expected, at);
}

void model_acknowledge_changes(model *expected, uint64_t ticks) {
    uint64_t tsn = 0;
    for (size_t i = 0; i < expected->seals.count; i++) {
        const outcome *sealed = &expected->seals.items[i];
        tsn = sealed->is_fence && sealed->ticks_fenced <= ticks ? sealed->tsn : tsn;
    }
    model_acknowledge(expected, tsn, 0);
}

void model_migrate(model *expected) {
    for (size_t i = 0; i < expected->seals.count; i++) {
        const outcome *sealed = &expected->seals.items[i];
        for (size_t each = 0; each < sealed->things.count; each++) {
            thing_migrate(&sealed->things.items[each]);
        }
        for (size_t each = 0; each < sealed->commands.count; each++) {
            thing_migrate(&sealed->commands.items[each].subject);
        }
    }
}

static bool applies_commands(const outcome *sealed, const finding *found) {
    return !is_in_tick(sealed) || !found->is_declared;
}

/* What an open makes of a seal. */
static outcome reopened(const outcome *sealed, bool applies) {
    outcome state = copy_outcome(sealed);
    state.is_fence = false;
    if (applies) {
        finish_commands(&state);
    }
    for (size_t i = 0; i < state.things.count; i++) {
        state.things.items[i].numbers[MOOD] = 0;
    }
    for (size_t i = 0; i < state.commands.count; i++) {
        state.commands.items[i].subject.numbers[MOOD] = 0;
    }
    return state;
}

static bool is_reported(const outcome *state, const finding *found) {
    const pawl_recovery *recovery = found->recovery;
    return state->tsn == recovery->tsn.number && state->ticks_fenced == recovery->ticks_fenced &&
           state->ticks_begun == recovery->ticks_begun &&
           (!is_in_tick(state) || state->turns_over == found->turns_over) &&
           (applies_commands(state, found) ? state->commands.count : 0) ==
               recovery->commands_applied;
}

static void go_on_from(model *expected, outcome state) {
    forget_seals(expected, expected->seals.count);
    free_outcome(&expected->next);
    expected->next = state;
    expected->ids.count = state.issued;
    world_copy(&expected->live, &state.things);
    model_seal(expected);
}

/* Goes on from the seal if the open found that. Otherwise it may explain the difference. */
static bool try_seal(model *expected, const outcome *sealed, const finding *found,
                     const char **difference) {
    if (!is_reported(sealed, found)) {
        return false;
    }
    outcome state = reopened(sealed, applies_commands(sealed, found));
    *difference = world_difference(&state.things, found->things);
    if (*difference == NULL) {
        go_on_from(expected, state);
    } else {
        free_outcome(&state);
    }
    return *difference == NULL;
}

size_t model_recover(model *expected, const finding *found) {
    const char *difference = "no seal from the last durable one on lies there";
    for (size_t i = 0; i < expected->seals.count; i++) {
        const outcome *sealed = &expected->seals.items[i];
        const size_t queued = sealed->commands.count;
        if (try_seal(expected, sealed, found, &difference)) {
            return queued;
        }
        if (found->after_failed_open && queued > 0) {
            outcome applied = reopened(sealed, true);
            const bool is_found = try_seal(expected, &applied, found, &difference);
            free_outcome(&applied);
            if (is_found) {
                return 0;
            }
        }
    }
    const pawl_recovery *recovery = found->recovery;
    const outcome *durable = expected->seals.items;
    violation("recovered to commit %" PRIu64 ", with %" PRIu64 " of %" PRIu64
              " ticks fenced, %u turns over and "
              "%" PRIu64 " commands; commit %" PRIu64 " and %" PRIu64 " ticks were durable: %s",
              recovery->tsn.number, recovery->ticks_fenced, recovery->ticks_begun,
              found->turns_over, recovery->commands_applied, durable->tsn, durable->ticks_fenced,
              difference);
}
