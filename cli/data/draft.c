#include "cli/data/draft.h"

#include <stdio.h>
#include <stdlib.h>

uint8_t *slot_extend(Slot *slot, size_t size) {
    uint8_t *bytes = reserve_elements(slot->bytes, &slot->capacity, slot->size + size + 1, 1);
    if (bytes == NULL) {
        return NULL;
    }
    uint8_t *added = memset(bytes + slot->size, 0, size + 1);
    slot->bytes = bytes;
    slot->size += size;
    return added;
}

static pawl_status add_part(Draft *draft, const pawl_component *component) {
    Part *part = &draft->parts[draft->count++];
    *part = (Part){.component = component,
                   .value = calloc((size_t)component->size + 1, 1),
                   .slots = calloc(component->field_count + 1, sizeof(Slot))};
    if (part->value == NULL || part->slots == NULL) {
        return OUT_OF_MEMORY();
    }
    for (size_t i = 0; i < component->field_count; i++) {
        Slot *slot = &part->slots[i];
        slot->field = &component->fields[i];
        (void)snprintf(slot->name, sizeof slot->name, "%s.%s", component->name, slot->field->name);
        if (!field_is_unbounded(slot->field)) {
            slot->bytes = part->value + slot->field->offset;
            slot->size = slot->field->size;
        } else if (slot_extend(slot, 0) == NULL) {
            return OUT_OF_MEMORY();
        }
    }
    return PAWL_OK;
}

pawl_status entity_draft_prepare(Draft *draft, const Layout *layout, size_t archetype) {
    *draft = (Draft){.archetype = layout->archetypes[archetype].name,
                     .parts = calloc(layout->component_count, sizeof(Part))};
    if (draft->parts == NULL) {
        return OUT_OF_MEMORY();
    }
    const char *list = layout->archetypes[archetype].components;
    const char *name = NULL;
    for (size_t length; (length = list_take_name(&list, &name)) > 0;) {
        const pawl_component *component = layout_find_component(layout, name, length);
        if (component == NULL) {
            return FAILURE(PAWL_INVALID, "the schema must describe \"%.*s\", as `pawl schema` does",
                           (int)length, name);
        }
        draft->is_singleton = component->singleton;
        PAWL_TRY(add_part(draft, component));
    }
    draft->declared_count = draft->count;
    for (size_t i = 0; !draft->is_singleton && i < layout->component_count; i++) {
        if (component_attaches_to(&layout->components[i], draft->archetype)) {
            PAWL_TRY(add_part(draft, &layout->components[i]));
        }
    }
    size_t most = 1;
    for (size_t i = 0; i < draft->count; i++) {
        most += 1 + draft->parts[i].component->field_count;
    }
    draft->initials = calloc(most, sizeof *draft->initials);
    return draft->initials != NULL ? PAWL_OK : OUT_OF_MEMORY();
}

void entity_draft_free(Draft *draft) {
    for (size_t i = 0; i < draft->count; i++) {
        const Part *part = &draft->parts[i];
        for (size_t k = 0; part->slots != NULL && k < part->component->field_count; k++) {
            if (part->slots[k].capacity > 0) {
                free(part->slots[k].bytes);
            }
        }
        free(part->slots);
        free(part->value);
    }
    free(draft->parts);
    free(draft->initials);
    *draft = (Draft){0};
}

void part_clear(Part *part) {
    memset(part->value, 0, part->component->size);
    for (size_t i = 0; i < part->component->field_count; i++) {
        if (field_is_unbounded(part->slots[i].field)) {
            part->slots[i].size = 0;
            part->slots[i].bytes[0] = 0;
        }
    }
}

size_t entity_draft_list_initials(const Draft *draft) {
    size_t count = 0;
    for (const Part *part = draft->parts; part < draft->parts + draft->count; part++) {
        if (!part->is_present) {
            continue;
        }
        const pawl_component *component = part->component;
        draft->initials[count++] = (pawl_initial){component->name, part->value, component->size, 0};
        for (const Slot *slot = part->slots; slot < part->slots + component->field_count; slot++) {
            if (field_is_unbounded(slot->field) && slot->size > 0) {
                draft->initials[count++] = (pawl_initial){slot->name, slot->bytes, slot->size, 0};
            }
        }
    }
    return count;
}
