#include "recovery/migrate/rules.h"

#include "db/schema/key_text.h"
#include "db/schema/keys.h"
#include "db/storage/commands.h"
#include "db/storage/geometry.h"
#include "index/btree.h"

#include <inttypes.h>

static bool is_at_risk(const migration *plan, const schema_component *component,
                       const schema_field *index) {
    const component_plan *whole = &plan->components[component->number];
    const uint32_t rules = index->flags & (PAWL_UNIQUE | PAWL_CASCADE);
    if (rules == 0 || index->part_count > 0) {
        return rules != 0 && migration_is_needed(plan->from, &plan->to);
    }
    const field_plan *field = &whole->fields[index - component->fields];
    return !field->keeps_values || (field->from->flags & rules) != rules ||
           field->number_count > 0 || field->from->is_caseless != index->is_caseless ||
           whole->gains_entities || ((rules & PAWL_CASCADE) != 0 && plan->drops_archetypes);
}

pawl_status rules_open(rule_check *opened, migration *plan) {
    const db_schema *to = &plan->to;
    *opened = (rule_check){plan, memory_zeroed(plan->os, to->index_count * sizeof(byte_buffer)),
                           memory_zeroed(plan->os, to->index_count), false};
    if (opened->entries == NULL || opened->is_at_risk == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < to->component_count; i++) {
        for (uint32_t k = 0; k < to->components[i].index_count; k++) {
            if (is_at_risk(plan, &to->components[i], to->components[i].indexes[k])) {
                opened->has_risk = opened->is_at_risk[to->components[i].first_index + k] = true;
            }
        }
    }
    return PAWL_OK;
}

void rules_close(rule_check *closed) {
    const migration *plan = closed->plan;
    for (uint32_t i = 0; closed->entries != NULL && i < plan->to.index_count; i++) {
        buffer_release(plan->os, &closed->entries[i]);
    }
    memory_release(plan->os, closed->entries);
    memory_release(plan->os, closed->is_at_risk);
}

pawl_status rules_note(rule_check *check, const schema_component *component, pawl_entity entity,
                       const uint8_t *value) {
    for (uint32_t i = 0; i < component->index_count; i++) {
        const schema_field *field = component->indexes[i];
        if (!check->is_at_risk[field->index]) {
            continue;
        }
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        key_of(NULL, field, value, entry);
        entry[key_words(field)] = entity.id;
        if (!key_has_null_link(field, entry)) {
            PAWL_TRY(buffer_append(check->plan->os, &check->entries[field->index], entry,
                                   (key_words(field) + 1) * sizeof *entry));
        }
    }
    return PAWL_OK;
}

/* Sorted entries of one index. */
typedef struct key_list {
    const schema_component *component;
    const schema_field *field;
    uint64_t *entries;
    size_t count;
} key_list;

static void judge_unique(migration *plan, const key_list *keys) {
    const uint32_t words = key_words(keys->field);
    const uint64_t *example = NULL;
    size_t repeats = 0;
    for (size_t i = 1; i < keys->count; i++) {
        const uint64_t *entry = keys->entries + (i - 1) * (words + 1);
        if (key_compare(entry, entry + words + 1, words) == 0) {
            example = repeats++ == 0 ? entry : example;
        }
    }
    if (example != NULL) {
        migration_step(plan, PAWL_REFUSED,
                       "component \"%s\": field \"%s\" cannot be unique: entities %" PRIu64
                       " and %" PRIu64 " share the value %s (repeats in all: %zu)",
                       keys->component->name, keys->field->name, example[words],
                       example[2 * words + 1], key_text(keys->field, example).text, repeats);
    }
}

/* Sets the holder's id to 0 in each link to `target`. The links that keep a holder name no
 * living entity. */
static void settle_links(const key_list *links, pawl_entity target) {
    for (size_t i = word_search(links->entries, links->count, 2 * sizeof(uint64_t), target.id);
         i < links->count && links->entries[2 * i] == target.id; i++) {
        links->entries[2 * i + 1] = 0;
    }
}

static pawl_status judge_links(migration *plan, const key_list *links, world_source *from,
                               const byte_buffer *commands) {
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        const schema_archetype *kept = plan->archetypes[i].from;
        for (uint32_t number = 0;
             kept != NULL && kept->attached == NULL && number < from->block_counts[i]; number++) {
            pawl_entity ids[BLOCK_ROWS];
            PAWL_TRY(source_read_blocks(from, kept, COLUMN_IDS, number, 1, ids));
            for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
                settle_links(links, ids[row]);
            }
        }
    }
    command next;
    for (size_t offset = 0; command_parse(&plan->to, commands, offset, &next);
         offset += next.bytes) {
        settle_links(links,
                     next.header.kind == COMMAND_SPAWN ? next.entities[0] : (pawl_entity){0});
    }
    for (const uint64_t *link = links->entries; link < links->entries + 2 * links->count;
         link += 2) {
        if (link[1] != 0) {
            migration_step(plan, PAWL_REFUSED,
                           "component \"%s\": field \"%s\" cannot cascade: on entity %" PRIu64
                           " it names %" PRIu64 ", which would not be alive",
                           links->component->name, links->field->name, link[1], link[0]);
            break;
        }
    }
    return PAWL_OK;
}

/* Collects the keys of queued spawns too. Otherwise the fence would drop a spawn for a rule that
 * its system could not have known. */
static pawl_status note_spawns(rule_check *check, const byte_buffer *commands) {
    command next;
    for (size_t offset = 0; command_parse(&check->plan->to, commands, offset, &next);
         offset += next.bytes) {
        for (uint64_t enabled = next.header.kind == COMMAND_SPAWN ? next.header.enabled : 0;
             enabled != 0;) {
            const schema_column *column = &next.archetype->columns[take_bit(&enabled)];
            PAWL_TRY(
                rules_note(check, column->component, next.entities[0], next.row + column->offset));
        }
    }
    return PAWL_OK;
}

pawl_status rules_judge(rule_check *check, world_source *from, const byte_buffer *commands) {
    migration *plan = check->plan;
    PAWL_TRY(note_spawns(check, commands));
    for (const schema_component *component = plan->to.components;
         component < plan->to.components + plan->to.component_count; component++) {
        for (uint32_t i = 0; i < component->index_count; i++) {
            const schema_field *field = component->indexes[i];
            if (check->entries[field->index].size == 0) {
                continue;
            }
            const byte_buffer *noted = &check->entries[field->index];
            const key_list keys = {component, field, (uint64_t *)noted->data,
                                   noted->size / sizeof(uint64_t) / (key_words(field) + 1)};
            PAWL_TRY(sort_entries(plan->os, keys.entries, keys.count, key_words(field)));
            if ((field->flags & PAWL_UNIQUE) != 0) {
                judge_unique(plan, &keys);
            }
            if ((field->flags & PAWL_CASCADE) != 0) {
                PAWL_TRY(judge_links(plan, &keys, from, commands));
            }
        }
    }
    return migration_verdict(plan);
}
