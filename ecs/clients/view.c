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
        built->unbounded_parts |= (uint32_t)(component->unbounded_count > 0)
                                  << built->component_count;
        built->components[built->component_count++] =
            (view_component){component, built->value_bytes, declared_size(component),
                             built->unbounded_count, value_is_always_clean(component)};
        built->value_bytes += declared_size(component);
        built->unbounded_count += component->unbounded_count;
    }
    return PAWL_OK;
}

static pawl_status list_unbounded(const os_table *os, hub_view *built) {
    built->unbounded =
        (const schema_field **)memory_zeroed(os, built->unbounded_count * sizeof(schema_field *));
    if (built->unbounded == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0, count = 0; i < built->component_count; i++) {
        const schema_component *component = built->components[i].component;
        for (uint32_t k = 0; k < component->field_count; k++) {
            if (component->fields[k].is_unbounded) {
                built->unbounded[count++] = &component->fields[k];
            }
        }
    }
    return PAWL_OK;
}

static pawl_status find_owner_field(const db_schema *schema, const pawl_view *declared,
                                    hub_view *built) {
    built->owner_depth = (uint32_t)or_default(declared->owner_depth, 1);
    if (built->owner_depth > PAWL_MAX_OWNER_DEPTH) {
        return FAIL(PAWL_LIMIT, "its `owner_depth` may be %d at most", PAWL_MAX_OWNER_DEPTH);
    }
    if (declared->owner == NULL) {
        return declared->owner_depth == 0
                   ? PAWL_OK
                   : FAIL(PAWL_INVALID, "its `owner_depth` needs an `owner` link to follow");
    }
    PAWL_TRY(schema_find_field(schema, name_of(declared->owner), &built->owner_component,
                               &built->owner_field));
    if (built->owner_field->type != PAWL_LINK || !field_is_comparable(built->owner_field)) {
        return FAIL(PAWL_INVALID, "its `owner`, \"%s\", is not one link", declared->owner);
    }
    return PAWL_OK;
}

static pawl_status check_query(const db_schema *schema, const pawl_query *chosen, double radius) {
    if (chosen->predicate != NULL || chosen->nearest_first || chosen->writes != NULL) {
        return FAIL(PAWL_INVALID, "its query may have no predicate, `nearest_first` or `writes`");
    }
    if ((chosen->order_by != NULL) != (chosen->limit > 0)) {
        return FAIL(PAWL_INVALID, "its query needs both `order_by` and a `limit`, or neither");
    }
    if (chosen->limit > PAWL_MAX_VIEW_LIMIT) {
        return FAIL(PAWL_LIMIT, "the `limit` of its query may be %d at most", PAWL_MAX_VIEW_LIMIT);
    }
    if (chosen->limit > 0 && radius != 0) {
        return FAIL(PAWL_INVALID, "it may have an order or a radius, and not both");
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

/* A text too long to sort by would otherwise fail every tick. */
static pawl_status measure_key(hub_view *built) {
    built->key_words = 1;
    for (uint32_t i = 0; i < built->matching.order_count; i++) {
        const schema_field *field = built->matching.orders[i].field;
        if (field->is_unbounded && !field->is_keyed && !field->is_caseless) {
            return FAIL(PAWL_INVALID,
                        "it is ordered by the unbounded text \"%s\", which needs an index to limit "
                        "its length",
                        field->name);
        }
        built->key_words += key_words(field);
    }
    return PAWL_OK;
}

/* Unless the query says which entities it wants, the view has only those that could show something.
 */
static void keep_holders(const hub_view *view, db_query *query) {
    for (uint32_t word = 0; view->component_count > 0 && query->archetype == NULL &&
                            !query->is_narrowed && word < archetype_words(query->schema);
         word++) {
        uint64_t holders = 0;
        for (uint32_t i = 0; i < view->component_count; i++) {
            holders |= schema_holders(query->schema, view->components[i].component->number)[word];
        }
        query->archetypes[word] &= holders;
    }
}

/* Queries pass over the singletons that they do not name, so this adds those that the view lists.
 */
static pawl_status choose_archetypes(const hub_view *view, db_query *query) {
    keep_holders(view, query);
    for (uint32_t i = 0; i < view->component_count; i++) {
        const schema_component *component = view->components[i].component;
        if (!component->is_singleton || bits_have(query->archetypes, component->table)) {
            continue;
        }
        if (query->archetype != NULL || query->is_narrowed || query->needs_position) {
            return FAIL(
                PAWL_INVALID,
                "its query or radius leaves out the singleton \"%s\"; give that a view of its own",
                component->name);
        }
        bits_add(query->archetypes, component->table);
    }
    return PAWL_OK;
}

static pawl_status compile_holding(const pawl_db *db, const char *owner, hub_view *built) {
    const pawl_filter owned = {owner, PAWL_EQ, pawl_link((pawl_entity){0})};
    PAWL_TRY(query_compile(db_get_os(db), db_get_schema(db),
                           &(pawl_query){.filters = &owned, .filter_count = 1}, &built->holding));
    return built->owner_depth == 1 || built->holding.indexed_field != NULL
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "its `owner`, \"%s\", needs an index for its links to be followed", owner);
}

static pawl_status compile(const pawl_db *db, const pawl_view *declared, hub_view *built) {
    pawl_query chosen = declared->query != NULL ? *declared->query : (pawl_query){0};
    PAWL_TRY(check_query(db_get_schema(db), &chosen, declared->radius));
    PAWL_TRY(query_compile(db_get_os(db), db_get_schema(db), &chosen, &built->matching));
    built->limit = (uint32_t)chosen.limit;
    PAWL_TRY(measure_key(built));
    if (built->grouping == GROUP_BY_CELL) {
        query_need_position(&built->matching);
        chosen.area = PAWL_IN_BOX;
    }
    PAWL_TRY(query_compile(db_get_os(db), db_get_schema(db), &chosen, &built->finding));
    PAWL_TRY(choose_archetypes(built, &built->matching));
    PAWL_TRY(choose_archetypes(built, &built->finding));
    return declared->owner != NULL && (built->grouping == GROUP_BY_OWNER || built->owner_depth > 1)
               ? compile_holding(db, declared->owner, built)
               : PAWL_OK;
}

/* Watches a component, which may be null, on the entities of an archetype. */
static void watch_component(const view_watch *watch, const schema_archetype *archetype,
                            const schema_component *component) {
    if (component != NULL && component->is_attachable) {
        watch->watched[component->table] = 1;
    } else if (component != NULL && archetype->column_of[component->number] != NO_COLUMN) {
        watch->watched[archetype->number] |= bit(archetype->column_of[component->number]);
    }
}

static void watch_rows(const hub_view *view, const schema_archetype *archetype) {
    watch_component(&view->rows, archetype, view->owner_component);
    for (uint32_t i = 0; i < view->component_count; i++) {
        watch_component(&view->rows, archetype, view->components[i].component);
    }
    for (uint32_t i = 0; i < view->finding.term_count; i++) {
        watch_component(&view->rows, archetype, view->finding.terms[i].component);
    }
    uint64_t *columns = &view->rows.watched[archetype->number];
    *columns = *columns != 0 ? *columns : bit(0); /* watching any column reveals the spawns */
}

static pawl_status open_watch(const pawl_db *db, view_watch *opened) {
    const uint32_t count = db_get_schema(db)->archetype_count;
    opened->watched = memory_zeroed(db_get_os(db), count * sizeof *opened->watched);
    opened->watchers = memory_zeroed(db_get_os(db), count);
    return opened->watched != NULL && opened->watchers != NULL ? PAWL_OK : FAIL_MEMORY();
}

static pawl_status plan_watches(const pawl_db *db, hub_view *built) {
    const schema_archetype *archetypes = db_get_schema(db)->archetypes;
    PAWL_TRY(open_watch(db, &built->rows));
    FOR_EACH_TAKEN (number, &built->matching) {
        watch_rows(built, &archetypes[number]);
    }
    if (built->owner_depth > 1) {
        PAWL_TRY(open_watch(db, &built->links));
        FOR_EACH_TAKEN (number, &built->holding) {
            watch_component(&built->links, &archetypes[number], built->owner_component);
        }
    }
    return PAWL_OK;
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
    PAWL_TRY(list_unbounded(db_get_os(db), built));
    PAWL_TRY(find_owner_field(schema, declared, built));
    built->grouping = built->public_count == 0 ? GROUP_BY_OWNER : GROUP_ALL;
    built->grouping = declared->radius != 0 ? GROUP_BY_CELL : built->grouping;
    PAWL_TRY(compile(db, declared, built));
    built->is_plain = built->unbounded_count == 0 && built->limit == 0 && built->owner_depth == 1;
    return plan_watches(db, built);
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
    buffer_release(os, &released->holding.texts);
    memory_release(os, (void *)released->unbounded);
    memory_release(os, released->rows.watched);
    memory_release(os, released->rows.watchers);
    memory_release(os, released->links.watched);
    memory_release(os, released->links.watchers);
}

pawl_status view_begin_watching(pawl_db *db, hub_view *view) {
    PAWL_TRY(db_watch(db, view->rows.watched, view->rows.watchers, true));
    return view->owner_depth > 1 ? db_watch(db, view->links.watched, view->links.watchers, true)
                                 : PAWL_OK;
}

void view_add_access(const hub_view *view, const db_schema *schema, access_set *set) {
    query_add_access(&view->matching, schema, set);
    query_add_access(&view->finding, schema, set);
    if (view->holding.schema != NULL) {
        query_add_access(&view->holding, schema, set);
    }
    for (uint32_t i = 0; i < view->component_count; i++) {
        access_add_component(set, schema, view->components[i].component, false);
    }
    if (view->owner_component != NULL) {
        access_add_component(set, schema, view->owner_component, false);
    }
}
