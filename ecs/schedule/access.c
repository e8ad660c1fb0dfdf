#include "ecs/schedule/access.h"

/* Adds a named resource to an access set. Without a schema, a name stands for whatever the
 * application guards with it. */
static pawl_status declare_resource(system_catalog *catalog, access_set *set, name_view name,
                                    bool write) {
    size_t number = 0;
    while (number < catalog->resource_count &&
           !name_equals(name, catalog->resources[number].text)) {
        number++;
    }
    if (number == catalog->resource_count) {
        if (number == PAWL_MAX_COMPONENTS || name.length > PAWL_MAX_NAME_BYTES) {
            return FAIL(PAWL_LIMIT, "systems declare at most %d names, of %d bytes",
                        PAWL_MAX_COMPONENTS, PAWL_MAX_NAME_BYTES);
        }
        PAWL_TRY(MEMORY_RESERVE(catalog->os, catalog->resources, catalog->resource_capacity,
                                number + 1));
        memcpy(catalog->resources[number].text, name.text, name.length);
        catalog->resources[catalog->resource_count++].text[name.length] = '\0';
    }
    access_add(set, (uint32_t)number, write);
    return PAWL_OK;
}

static pawl_status declare_components(system_catalog *catalog, access_set *set, const char *list,
                                      bool write) {
    for (name_view name; name_list_next(&list, &name);) {
        if (catalog->schema == NULL) {
            PAWL_TRY(declare_resource(catalog, set, name, write));
            continue;
        }
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(catalog->schema, name, &component));
        access_add_component(set, catalog->schema, component, write);
    }
    return PAWL_OK;
}

void system_allow_destroy(const db_schema *schema, system_plan *plan,
                          const schema_archetype *archetype) {
    bits_add(plan->grant.destroys, archetype->number);
    access_add_destroy(&plan->destroy_access, schema, archetype);
    access_merge(&plan->grant.implied, &plan->destroy_access);
    access_add(&plan->grant.declared, archetype_resource(schema, archetype), false);
}

static pawl_status declare_archetypes(const db_schema *schema, system_plan *plan, const char *list,
                                      bool spawning) {
    for (name_view name; name_list_next(&list, &name);) {
        if (schema == NULL) {
            return FAIL(PAWL_INVALID, "spawning and destroying need a database");
        }
        const schema_archetype *archetype = NULL;
        PAWL_TRY(schema_find_archetype(schema, name, &archetype));
        if (spawning) {
            bits_add(plan->grant.spawns, archetype->number);
            access_add_spawn(&plan->grant.implied, schema, archetype);
            access_add(&plan->grant.declared, archetype_resource(schema, archetype), false);
        } else {
            system_allow_destroy(schema, plan, archetype);
        }
    }
    return PAWL_OK;
}

static pawl_status declare_queues(const system_catalog *catalog, const char *list,
                                  uint64_t *queues) {
    for (name_view name; name_list_next(&list, &name);) {
        const uint32_t number = catalog_find_queue(catalog, name);
        if (number == catalog->queue_count) {
            return FAIL(PAWL_INVALID, "there is no queue \"%.*s\"; add it before the system",
                        NAME_ARGUMENTS(name));
        }
        bits_add(queues, number);
    }
    return PAWL_OK;
}

static void clear_access(const db_schema *schema, system_plan *plan) {
    const db_schema widest = {.component_count = PAWL_MAX_COMPONENTS};
    access_clear(&plan->grant.implied, schema != NULL ? schema : &widest);
    plan->destroy_access = plan->grant.declared = plan->grant.implied;
}

void system_allow_everything(const db_schema *schema, system_plan *plan) {
    clear_access(schema, plan);
    access_add_all(&plan->grant.implied, true);
    plan->destroy_access = plan->grant.declared = plan->grant.implied;
    memset(plan->grant.spawns, 0xff, sizeof plan->grant.spawns);
    memset(plan->grant.destroys, 0xff, sizeof plan->grant.destroys);
    memset(plan->emits, 0xff, sizeof plan->emits);
    plan->runs_alone = true;
}

pawl_status system_declare_access(system_catalog *catalog, system_plan *plan) {
    const pawl_system *declared = &plan->declared;
    if (declared->query == NULL && declared->reads == NULL && declared->writes == NULL &&
        declared->spawns == NULL && declared->destroys == NULL && declared->emits == NULL &&
        declared->consumes == NULL && declared->transitions == NULL && !system_uses_tiers(plan)) {
        system_allow_everything(catalog->schema, plan);
        return PAWL_OK;
    }
    clear_access(catalog->schema, plan);
    PAWL_TRY(declare_components(catalog, &plan->grant.declared, declared->reads, false));
    PAWL_TRY(declare_components(catalog, &plan->grant.declared, declared->writes, true));
    PAWL_TRY(declare_archetypes(catalog->schema, plan, declared->spawns, true));
    PAWL_TRY(declare_archetypes(catalog->schema, plan, declared->destroys, false));
    PAWL_TRY(declare_queues(catalog, declared->emits, plan->emits));
    return declare_queues(catalog, declared->consumes, plan->consumes);
}

/* Two systems that emit to one queue collide, because their events need an order. Two that only
 * consume from it do not. */
bool systems_collide(const system_plan *a, const system_plan *b) {
    for (uint32_t i = 0; i < QUEUE_WORDS; i++) {
        if (((a->emits[i] & (b->emits[i] | b->consumes[i])) | (a->consumes[i] & b->emits[i])) !=
            0) {
            return true;
        }
    }
    return a->runs_alone || b->runs_alone || (a->declared.sets_tiers && system_uses_tiers(b)) ||
           (b->declared.sets_tiers && system_uses_tiers(a)) ||
           access_collides(&a->grant.implied, &b->grant.implied);
}

bool system_may_change_stored(const db_schema *schema, const system_plan *plan) {
    for (uint32_t i = 0; i < schema->component_count + schema->archetype_count; i++) {
        if (bits_have(plan->grant.implied.write, i) &&
            (i >= schema->component_count || schema->components[i].storage != PAWL_TRANSIENT)) {
            return true;
        }
    }
    return plan->runs_alone;
}
