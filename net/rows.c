#include "rows.h"

#include <stdlib.h>

static size_t home_of(const rows *table, pawl_entity entity) {
    const uint64_t mixed = (entity.id ^ (entity.id >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(mixed >> 32) & (table->slot_count - 1);
}

static pawl_entity entity_in(const rows *table, size_t slot) {
    return rows_at(table, table->slots[slot] - 1)->shown.entity;
}

/* The entity's slot, or the empty one where it would be. */
static size_t slot_of(const rows *table, pawl_entity entity) {
    size_t slot = home_of(table, entity);
    while (table->slots[slot] != 0 && entity_in(table, slot).id != entity.id) {
        slot = (slot + 1) & (table->slot_count - 1);
    }
    return slot;
}

row *rows_find(const rows *table, pawl_entity entity) {
    const uint32_t number = table->count > 0 ? table->slots[slot_of(table, entity)] : 0;
    return number != 0 ? rows_at(table, number - 1) : NULL;
}

static bool grow_slots(rows *table) {
    const size_t count = OR_DEFAULT(2 * table->slot_count, 16);
    uint32_t *slots = count <= UINT32_MAX ? calloc(count, sizeof *slots) : NULL;
    if (slots == NULL) {
        return false;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    for (uint32_t i = 0; i < table->count; i++) {
        slots[slot_of(table, rows_at(table, i)->shown.entity)] = i + 1;
    }
    return true;
}

row *rows_add(rows *table, pawl_entity entity) {
    if (2 * table->count >= table->slot_count && !grow_slots(table)) {
        return NULL;
    }
    row *added = (row *)buffer_room(&table->memory, table->row_bytes);
    if (added != NULL) {
        memset(added, 0, table->row_bytes);
        added->shown.entity = entity;
        table->memory.end += table->row_bytes;
        table->slots[slot_of(table, entity)] = (uint32_t)++table->count;
    }
    return added;
}

void rows_remove(rows *table, pawl_entity entity) {
    size_t hole = slot_of(table, entity);
    const uint32_t number = table->slots[hole];
    const row *last = rows_at(table, table->count - 1);
    table->slots[slot_of(table, last->shown.entity)] = number;
    memmove(rows_at(table, number - 1), last, table->row_bytes);
    table->count--;
    table->memory.end -= table->row_bytes;

    /* Entries that had probed past the hole move back, so no tombstones are needed. */
    const size_t mask = table->slot_count - 1;
    for (size_t slot = (hole + 1) & mask; table->slots[slot] != 0; slot = (slot + 1) & mask) {
        if (((slot - home_of(table, entity_in(table, slot))) & mask) >= ((slot - hole) & mask)) {
            table->slots[hole] = table->slots[slot];
            hole = slot;
        }
    }
    table->slots[hole] = 0;
}

void rows_release(rows *table) {
    buffer_free(&table->memory);
    free(table->slots);
}
