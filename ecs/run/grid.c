/* The calls of pawl/space.h that take a context. */
#include "ecs/run/runner.h"

#include <inttypes.h>

pawl_grid *pawl_context_grid(pawl_context *exposed) {
    context *running = (context *)exposed;
    const db_schema *schema = running != NULL ? running->execution->runner->schema : NULL;
    return schema != NULL && schema->axis_count > 0 ? &running->grid : NULL;
}

/* Finds a realm's entry. It begins the context's transaction, which keeps the entry valid. */
static pawl_status find_realm(context *running, pawl_entity entity, realm_entry **realm) {
    PAWL_TRY(context_begin(running));
    *realm = db_find_realm(running->txn, entity);
    return *realm != NULL
               ? PAWL_OK
               : FAIL(PAWL_NOT_FOUND, "entity %" PRIu64 " is no realm, or has yet to be committed",
                      entity.id);
}

pawl_status pawl_context_realm(pawl_context *exposed, pawl_entity realm, pawl_realm_pace *pace) {
    REQUIRE(exposed);
    REQUIRE(pace);
    context *running = (context *)exposed;
    const system_cadence *own = &running->execution->cadence;
    realm_entry *found = NULL;
    PAWL_TRY(find_realm(running, realm, &found));
    const bool is_due = exposed->worker >= 0 && turn_reaches(&own->due, found);
    *pace = (pawl_realm_pace){found->state, found->cadence, is_due,
                              is_due ? cadence_dt(own, turn_cadence(&own->due, found)) : 0};
    return PAWL_OK;
}

static pawl_status find_grid(pawl_grid *grid, pawl_entity entity, realm_entry **realm) {
    REQUIRE(grid);
    return find_realm(grid->context, entity, realm);
}

pawl_status pawl_grid_cell(pawl_grid *grid, pawl_entity realm, const double point[3],
                           pawl_cell *cell) {
    realm_entry *found = NULL;
    REQUIRE(point);
    REQUIRE(cell);
    PAWL_TRY(find_grid(grid, realm, &found));
    const grid_cell packed = grid_cell_at(&found->shape, point);
    for (uint32_t axis = 0; axis < AXES; axis++) {
        cell->at[axis] =
            (int32_t)grid_part(&found->shape, axis, packed) + found->shape.axes[axis].first;
    }
    return PAWL_OK;
}

static pawl_status find_cell(pawl_grid *grid, pawl_entity entity, pawl_cell cell,
                             realm_entry **realm, grid_cell *packed) {
    PAWL_TRY(find_grid(grid, entity, realm));
    *packed = 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const grid_axis *along = &(*realm)->shape.axes[axis];
        if (cell.at[axis] < along->first || cell.at[axis] > along->last) {
            return FAIL(PAWL_INVALID, "the grid's %c goes from cell %d to %d, and lacks %d",
                        "xyz"[axis], along -> first, along -> last, cell.at[axis]);
        }
        *packed |= (grid_cell)(cell.at[axis] - along->first) << along->shift;
    }
    return PAWL_OK;
}

pawl_status pawl_grid_corners(pawl_grid *grid, pawl_entity realm, pawl_cell cell, double low[3],
                              double high[3]) {
    realm_entry *found = NULL;
    grid_cell packed = 0;
    REQUIRE(low);
    REQUIRE(high);
    PAWL_TRY(find_cell(grid, realm, cell, &found, &packed));
    for (uint32_t axis = 0; axis < AXES; axis++) {
        low[axis] = found->shape.axes[axis].origin + (double)cell.at[axis] * found->shape.cell_size;
        high[axis] = low[axis] + found->shape.cell_size;
    }
    return PAWL_OK;
}

static pawl_status check_may_set(const pawl_grid *grid, uint32_t tier) {
    REQUIRE(grid);
    const context *running = grid->context;
    const system_plan *plan = running->execution->plan;
    if (!plan->runs_alone && !plan->declared.sets_tiers) {
        return FAIL(PAWL_DENIED, "system \"%s\" did not declare `sets_tiers`", plan->name);
    }
    if (running->grant->is_parallel) {
        return FAIL(PAWL_DENIED, "parallel system \"%s\" sets tiers only in its prepare step",
                    plan->name);
    }
    return tier < PAWL_TIERS ? PAWL_OK
                             : FAIL(PAWL_INVALID, "the tiers are 0 to %d, not %u", PAWL_TIERS - 1,
                                    (unsigned)tier);
}

pawl_status pawl_grid_reset_tiers(pawl_grid *grid, uint32_t tier) {
    PAWL_TRY(check_may_set(grid, tier));
    system_runner *runner = grid->context->execution->runner;
    tiers_reset(&runner->tiers, runner->os, tier);
    return PAWL_OK;
}

static pawl_status change_cell(pawl_grid *grid, pawl_entity realm, pawl_cell cell, uint32_t tier,
                               bool promotes) {
    realm_entry *found = NULL;
    grid_cell packed = 0;
    PAWL_TRY(check_may_set(grid, tier));
    PAWL_TRY(find_cell(grid, realm, cell, &found, &packed));
    system_runner *runner = grid->context->execution->runner;
    return tiers_set(&runner->tiers, runner->os, found, (cell_box){packed, packed}, tier, promotes);
}

pawl_status pawl_grid_set_tier(pawl_grid *grid, pawl_entity realm, pawl_cell cell, uint32_t tier) {
    return change_cell(grid, realm, cell, tier, false);
}

pawl_status pawl_grid_promote(pawl_grid *grid, pawl_entity realm, pawl_cell cell, uint32_t tier) {
    return change_cell(grid, realm, cell, tier, true);
}

pawl_status pawl_grid_promote_box(pawl_grid *grid, pawl_entity realm, const double low[3],
                                  const double high[3], uint32_t tier) {
    realm_entry *found = NULL;
    REQUIRE(low);
    REQUIRE(high);
    PAWL_TRY(check_may_set(grid, tier));
    PAWL_TRY(find_grid(grid, realm, &found));
    if (!(low[0] <= high[0] && low[1] <= high[1] && low[2] <= high[2])) {
        return PAWL_OK; /* it is empty, as it is for a query */
    }
    system_runner *runner = grid->context->execution->runner;
    return tiers_set(
        &runner->tiers, runner->os, found,
        (cell_box){grid_cell_at(&found->shape, low), grid_cell_at(&found->shape, high)}, tier,
        true);
}

pawl_status pawl_grid_tier(pawl_grid *grid, pawl_entity realm, pawl_cell cell, uint32_t *tier) {
    realm_entry *found = NULL;
    grid_cell packed = 0;
    REQUIRE(tier);
    PAWL_TRY(find_cell(grid, realm, cell, &found, &packed));
    const system_execution *execution = grid->context->execution;
    if (!execution->plan->runs_alone && !system_uses_tiers(execution->plan)) {
        return FAIL(PAWL_DENIED, "system \"%s\" did not declare `reads_tiers`",
                    execution->plan->name);
    }
    *tier = tier_in_word(&execution->runner->tiers, tiers_word(found, packed), packed);
    return PAWL_OK;
}

pawl_status pawl_context_tier_costs(const pawl_context *exposed, pawl_tier_costs *costs) {
    REQUIRE(exposed);
    REQUIRE(costs);
    *costs = ((const context *)exposed)->execution->runner->tier_costs;
    return PAWL_OK;
}
