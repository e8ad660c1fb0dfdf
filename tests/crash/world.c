#include "world.h"

#include "verdict.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *list_grow(void *items, size_t *capacity, size_t count, size_t item_size) {
    if (count >= *capacity) {
        *capacity = 2 * count + 8;
        items = realloc(items, *capacity * item_size);
        DEMAND_SYSTEM(items != NULL);
    }
    return items;
}

void world_copy(world *to, const world *from) {
    LIST_RESIZE(to, from->count);
    if (from->count > 0) {
        memcpy(to->items, from->items, from->count * sizeof(thing));
    }
}

void changes_append(change_list *to, const change_list *more) {
    for (size_t i = 0; i < more->count; i++) {
        *LIST_ADD(to) = more->items[i];
    }
}

static size_t location_of(const world *in, pawl_entity entity) {
    size_t low = 0;
    for (size_t high = in->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (in->items[middle].entity.id < entity.id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

thing *world_find(const world *in, pawl_entity entity) {
    const size_t at = location_of(in, entity);
    return at < in->count && in->items[at].entity.id == entity.id ? &in->items[at] : NULL;
}

static void insert(world *in, const thing *born) {
    DEMAND(world_find(in, born->entity) == NULL, "entity %" PRIu64 " exists twice",
           born->entity.id);
    const size_t at = location_of(in, born->entity);
    LIST_RESIZE(in, in->count + 1);
    memmove(&in->items[at + 1], &in->items[at], (in->count - 1 - at) * sizeof(thing));
    in->items[at] = *born;
}

static void erase(world *in, thing *dead) {
    in->count--;
    memmove(dead, dead + 1, (size_t)(in->items + in->count - dead) * sizeof(thing));
}

void world_drop_orphans(world *in) {
    for (size_t i = in->count; i-- > 0;) {
        const pawl_entity holder = {(uint64_t)in->items[i].numbers[OWNER]};
        if (holder.id != 0 && world_find(in, holder) == NULL) {
            erase(in, &in->items[i]);
        }
    }
}

uint32_t world_close_maps(world *in, uint32_t budget) {
    uint32_t destroyed = 0;
    for (size_t i = 0; i < in->count && destroyed < budget; i++) {
        const thing map = in->items[i];
        if ((map.numbers[REALM] & REALM_CLOSING) == 0) {
            continue;
        }
        size_t first = 0;
        while (first < in->count && (uint64_t)in->items[first].numbers[HOME] != map.entity.id) {
            first++;
        }
        if (first < in->count && (in->items[first].enabled & part_bit(SPOT)) == 0) {
            in->items[first].numbers[HOME] = 0;
        } else {
            erase(in, &in->items[first < in->count ? first : i]);
        }
        destroyed++;
        i = SIZE_MAX; /* from the start again */
    }
    return destroyed;
}

void world_apply(world *in, const change *made) {
    thing *subject = world_find(in, made->subject.entity);
    if (made->kind == SPAWN) {
        insert(in, &made->subject);
    } else if (subject == NULL) {
        DEMAND(made->kind == DESTROY, "entity %" PRIu64 " was changed, and should not exist",
               made->subject.entity.id);
    } else if (made->kind == DESTROY && subject->kind == MAP) {
        subject->numbers[REALM] |= REALM_CLOSING;
    } else if (made->kind == DESTROY) {
        erase(in, subject);
        world_drop_orphans(in);
    } else if (made->kind == WRITE) {
        subject->numbers[made->part] = made->subject.numbers[made->part];
    } else {
        subject->enabled ^= part_bit(made->part);
    }
}

const char *world_difference(const world *expected, const world *found) {
    static char text[256];
    for (size_t i = 0; i < expected->count; i++) {
        const thing *wanted = &expected->items[i];
        const thing *got = world_find(found, wanted->entity);
        const size_t start =
            (size_t)snprintf(text, sizeof text, "%s %" PRIu64 " ",
                             kind_declarations[wanted->kind].name, wanted->entity.id);
        if (got == NULL || got->kind != wanted->kind || got->enabled != wanted->enabled) {
            snprintf(text + start, sizeof text - start,
                     got == NULL ? "is missing" : "has other components enabled");
            return text;
        }
        for (part which = 0; which < PARTS; which++) {
            if (got->numbers[which] != wanted->numbers[which]) {
                snprintf(text + start, sizeof text - start, "has %s %" PRId64 ", not %" PRId64,
                         part_declarations[which].name, got->numbers[which],
                         wanted->numbers[which]);
                return text;
            }
        }
    }
    return found->count == expected->count ? NULL : "there are entities that should not be";
}

static uint64_t scan_kind(pawl_txn *txn, kind which, world *found, uint64_t order) {
    pawl_cursor *cursor = NULL;
    DEMAND_OK(
        pawl_cursor_open(txn, &(pawl_query){.archetype = kind_declarations[which].name}, &cursor));
    for (pawl_run *run = NULL; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count; i++) {
            insert(found, &(thing){.entity = run->entities[i], .kind = which});
            order = order * 1000003 + run->entities[i].id;
        }
    }
    DEMAND_OK(pawl_cursor_close(cursor));
    return order;
}

static void scan_part(pawl_txn *txn, part which, bool enabled, world *found) {
    const pawl_component *declared = &part_declarations[which];
    const pawl_query query = {.reads = enabled ? declared->name : NULL,
                              .disabled = enabled ? NULL : declared->name,
                              .no_index = true};
    pawl_cursor *cursor = NULL;
    DEMAND_OK(pawl_cursor_open(txn, &query, &cursor));
    for (pawl_run *run = NULL; (run = pawl_cursor_next(cursor)) != NULL;) {
        const uint8_t *column = pawl_run_column(run, declared->name, declared->size);
        for (uint32_t i = 0; i < run->count; i++) {
            thing *holder = world_find(found, run->entities[i]);
            DEMAND(holder != NULL, "two scans disagree on entity %" PRIu64, run->entities[i].id);
            holder->numbers[which] = part_decode(which, column + (size_t)i * declared->size);
            holder->enabled |= enabled ? part_bit(which) : 0;
        }
    }
    DEMAND_OK(pawl_cursor_close(cursor));
}

/* As many entries as holders, in strictly rising order, are each holder once. */
static void check_index(pawl_db *db, pawl_txn *txn, part which, const world *found) {
    char field[64];
    snprintf(field, sizeof field, "%s.number", part_declarations[which].name);
    const pawl_query query = {.order_by = field};
    pawl_plan plan;
    DEMAND_OK(pawl_query_plan(db, &query, &plan));
    DEMAND(plan.index != NULL && !plan.sorts, "the index on %s was not used", field);
    size_t unlisted = 0;
    for (size_t i = 0; i < found->count; i++) {
        unlisted += (found->items[i].enabled & part_bit(which)) != 0;
    }
    const thing *last = NULL;
    pawl_cursor *cursor = NULL;
    DEMAND_OK(pawl_cursor_open(txn, &query, &cursor));
    for (pawl_run *run = NULL; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count; i++, unlisted--) {
            const thing *next = world_find(found, run->entities[i]);
            DEMAND(next != NULL && (next->enabled & part_bit(which)) != 0 &&
                       (last == NULL || last->numbers[which] < next->numbers[which] ||
                        (last->numbers[which] == next->numbers[which] && last < next)),
                   "the index on %s and a scan disagree on entity %" PRIu64, field,
                   run->entities[i].id);
            last = next;
        }
    }
    DEMAND_OK(pawl_cursor_close(cursor));
    DEMAND(unlisted == 0, "the index on %s lacks %zu entities", field, unlisted);
}

static void check_grid(pawl_txn *txn, pawl_entity map, const world *found) {
    const pawl_query query = {
        .area = PAWL_IN_BOX, .realm = map, .low = {-1, 0}, .high = {0x1p61, 0x1p63}};
    uint64_t count = 0;
    DEMAND_OK(pawl_query_count(txn, &query, &count));
    for (size_t i = 0; i < found->count; i++) {
        const thing *each = &found->items[i];
        int64_t at[2];
        part_encode(SPOT, each->numbers[SPOT], at);
        count -= (each->enabled & part_bit(SPOT)) != 0 && (uint64_t)each->numbers[HOME] == map.id &&
                 at[0] >= -1 && (double)at[0] <= query.high[0] && at[1] >= 0;
    }
    DEMAND(count == 0, "the grid of realm %" PRIu64 " and a scan disagree", map.id);
}

uint64_t world_observe(pawl_db *db, world *found) {
    pawl_txn *txn = NULL;
    uint64_t order = 0;
    found->count = 0;
    DEMAND_OK(pawl_txn_begin(db, &(pawl_txn_options){.read_only = true}, &txn));
    for (kind which = 0; which < KINDS; which++) {
        order = scan_kind(txn, which, found, order);
    }
    for (part which = 0; which < PARTS; which++) {
        scan_part(txn, which, true, found);
        scan_part(txn, which, false, found);
        if (part_declarations[which].fields[0].flags != 0) {
            check_index(db, txn, which, found);
        }
    }
    for (size_t i = 0; i < found->count; i++) {
        if (found->items[i].kind == MAP) {
            check_grid(txn, found->items[i].entity, found);
        }
    }
    check_grid(txn, (pawl_entity){0}, found);
    DEMAND_OK(pawl_txn_rollback(txn));
    return order;
}
