#include "editions.h"

#include <string.h>

static pawl_status negate(const pawl_conversion *conversion) {
    for (size_t at = 0; at < conversion->from_size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)conversion->from + at, sizeof word);
        word = -word;
        memcpy((uint8_t *)conversion->to + at, &word, sizeof word);
    }
    return PAWL_OK;
}

void thing_migrate(thing *subject) {
    subject->numbers[GOLD] = -subject->numbers[GOLD];
    subject->numbers[CARGO] = -subject->numbers[CARGO];
}

pawl_options options_without_schema(pawl_options settings) {
    settings.components = NULL;
    settings.archetypes = NULL;
    settings.component_count = settings.archetype_count = 0;
    return settings;
}

pawl_options options_of_edition(pawl_options settings, uint32_t edition) {
    static const pawl_field aura_fields[] = {{"glow", PAWL_I32, 0, sizeof(int32_t), 0}};
    static pawl_component components[PARTS + 1] = {
        [PARTS] = {"Aura", aura_fields, 1, sizeof(int32_t), PAWL_VERSIONED}};
    static pawl_archetype archetypes[KINDS];
    static pawl_change changes[] = {
        {.component = "Gold", .field = "number", .convert = negate},
        {.component = "Gold", .field = "rest", .convert = negate},
        {.component = "Cargo", .field = "number", .convert = negate},
        {.component = "Cargo", .field = "rest", .convert = negate},
        {.component = "Aura", .discard = true},
    };
    const bool has_aura = edition % 2 != 0;
    memcpy(components, part_declarations, sizeof part_declarations);
    memcpy(archetypes, kind_declarations, sizeof kind_declarations);
    if (has_aura) {
        archetypes[PLAYER].components = "Aura, Gold, Badge, Vault, Place, Mood";
        archetypes[ITEM].components = "Aura, Gold, Owner, Place, Cargo";
    }
    for (size_t i = 0; i < PAWL_COUNT(changes); i++) {
        changes[i].version = edition;
    }
    settings.components = components;
    settings.component_count = PARTS + has_aura;
    settings.archetypes = archetypes;
    settings.archetype_count = KINDS;
    settings.changes = changes;
    settings.change_count = edition > 0 ? PAWL_COUNT(changes) : 0;
    settings.schema_version = edition;
    return settings;
}
