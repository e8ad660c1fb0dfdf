#include "ecs/clients/view.h"

#include "ecs/clients/encode.h"

/* The square of a radius must neither vanish nor overflow. */
#define MIN_RADIUS 1e-100
#define MAX_RADIUS 1e100

pawl_status roles_check(uint32_t roles) {
    return roles <= (PAWL_PLAYER | PAWL_SPECTATOR)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "`roles` is a set of PAWL_PLAYER and PAWL_SPECTATOR");
}

static pawl_status publish(const db_schema *schema, const char *list, hub_view *built) {
    for (name_view name; name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(schema, name, &component));
        for (uint32_t i = 0; i < built->component_count; i++) {
            if (built->components[i].component == component) {
                return FAIL(PAWL_INVALID, "component \"%s\" is listed twice", component->name);
            }
        }
        if (built->component_count == PAWL_MAX_VIEW_COMPONENTS) {
            return FAIL(PAWL_LIMIT, "a view has at most %d components", PAWL_MAX_VIEW_COMPONENTS);
        }
        built->components[built->component_count++] =
            (view_component){component, built->value_bytes, value_is_always_clean(component)};
        built->value_bytes += component->size;
    }
    return PAWL_OK;
}

static pawl_status check_query(const db_schema *schema, const pawl_query *chosen, double radius) {
    if (chosen->predicate != NULL || chosen->order_by != NULL || chosen->nearest_first ||
        chosen->limit > 0 || chosen->writes != NULL) {
        return FAIL(PAWL_INVALID, "its query has no predicate, order, limit or `writes`");
    }
    if (radius != 0 && !(radius >= MIN_RADIUS && radius <= MAX_RADIUS)) {
        return FAIL(PAWL_INVALID, "a radius is 0, or lies from %g to %g", MIN_RADIUS, MAX_RADIUS);
    }
    if (radius != 0 && (schema->axis_count == 0 || chosen->area != PAWL_ANYWHERE)) {
        return FAIL(PAWL_INVALID,
                    "a radius needs an archetype with a position, and a query without an area");
    }
    return PAWL_OK;
}

static pawl_status compile(const pawl_db *db, const pawl_view *declared, hub_view *built) {
    pawl_query chosen = declared->query != NULL ? *declared->query : (pawl_query){0};
    PAWL_TRY(check_query(db_get_schema(db), &chosen, declared->radius));
    PAWL_TRY(query_compile(db_get_os(db), db_get_schema(db), &chosen, &built->matching));
    if (built->grouping == GROUP_BY_OWNER && declared->owner != NULL) {
        const pawl_filter owned = {declared->owner, PAWL_EQ, pawl_link((pawl_entity){0})};
        return query_compile(db_get_os(db), db_get_schema(db),
                             &(pawl_query){.filters = &owned, .filter_count = 1}, &built->finding);
    }
    if (built->grouping == GROUP_BY_CELL) {
        query_need_position(&built->matching);
        chosen.area = PAWL_IN_BOX;
    }
    return query_compile(db_get_os(db), db_get_schema(db), &chosen, &built->finding);
}

static uint64_t column_bit(const schema_archetype *archetype, const schema_component *component) {
    return component != NULL && archetype->column_of[component->number] != NO_COLUMN
               ? bit(archetype->column_of[component->number])
               : 0;
}

static uint64_t columns_to_watch(const hub_view *view, const schema_archetype *archetype) {
    uint64_t columns = column_bit(archetype, view->owner_component);
    for (uint32_t i = 0; i < view->component_count; i++) {
        columns |= column_bit(archetype, view->components[i].component);
    }
    const db_query *terms = view->grouping == GROUP_BY_CELL ? &view->finding : &view->matching;
    for (uint32_t i = 0; i < terms->term_count; i++) {
        columns |= column_bit(archetype, terms->terms[i].component);
    }
    return columns != 0 ? columns : bit(0); /* watching any column reveals the spawns */
}

static pawl_status resolve(const pawl_db *db, const pawl_view *declared, hub_view *built) {
    const db_schema *schema = db_get_schema(db);
    PAWL_TRY(roles_check(declared->roles));
    built->roles = (uint32_t)or_default(declared->roles, PAWL_PLAYER | PAWL_SPECTATOR);
    built->starts_hidden = declared->starts_hidden;
    built->radius = declared->radius;
    PAWL_TRY(publish(schema, declared->components, built));
    built->public_count = built->component_count;
    PAWL_TRY(publish(schema, declared->owner_components, built));
    if (built->component_count == 0) {
        return FAIL(PAWL_INVALID, "it needs `components` or `owner_components`");
    }
    if (declared->owner != NULL) {
        PAWL_TRY(schema_find_field(schema, name_of(declared->owner), &built->owner_component,
                                   &built->owner_field));
        if (built->owner_field->type != PAWL_LINK || !field_is_comparable(built->owner_field)) {
            return FAIL(PAWL_INVALID, "its `owner`, \"%s\", is not one link", declared->owner);
        }
    }
    built->grouping = built->public_count == 0 ? GROUP_BY_OWNER : GROUP_ALL;
    built->grouping = declared->radius != 0 ? GROUP_BY_CELL : built->grouping;
    PAWL_TRY(compile(db, declared, built));
    built->watched = memory_zeroed(db_get_os(db), schema->archetype_count * sizeof *built->watched);
    built->watchers = memory_zeroed(db_get_os(db), schema->archetype_count);
    if (built->watched == NULL || built->watchers == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        const schema_archetype *archetype = &schema->archetypes[i];
        if (query_takes(&built->matching, archetype)) {
            built->watched[i] = columns_to_watch(built, archetype);
        }
    }
    return PAWL_OK;
}

pawl_status view_build(const pawl_db *db, const pawl_view *declared, hub_view *built) {
    PAWL_TRY(name_adopt(built->name, declared->name, "view"));
    const pawl_status status = resolve(db, declared, built);
    return status == PAWL_OK ? status
                             : FAIL(status, "view \"%s\": %s", built->name, pawl_last_error());
}

void view_release(const os_table *os, hub_view *released) {
    buffer_release(os, &released->matching.texts);
    buffer_release(os, &released->finding.texts);
    memory_release(os, released->watched);
    memory_release(os, released->watchers);
}

void view_add_access(const hub_view *view, const db_schema *schema, access_set *set) {
    query_add_access(&view->matching, schema, set);
    query_add_access(&view->finding, schema, set);
    for (uint32_t i = 0; i < view->component_count; i++) {
        access_add_component(set, schema, view->components[i].component, false);
    }
    if (view->owner_component != NULL) {
        access_add_component(set, schema, view->owner_component, false);
    }
}
