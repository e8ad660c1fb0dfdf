#include "recovery/migrate/renames.h"

#include "os/base/error.h"

#include "recovery/migrate/paths.h"
#include <stdlib.h>

enum { MAX_CHAIN = MAX_FORMER_SCHEMAS }; /* how many renames in a row are followed */

/* A rename without a version comes after all that have one. */
static const uint64_t NO_VERSION = (uint64_t)UINT32_MAX + 1;

static uint64_t moment_of(const listed_change *change) {
    return change->given.version != 0 ? change->given.version : NO_VERSION;
}

/* `part` is an archetype, a component or a field. */
static bool is_declared(const db_schema *declared, subject part) {
    if (part.component == NULL) {
        return name_search(name_of(part.archetype), declared->names, declared->name_count,
                           sizeof *declared->names) != NULL;
    }
    const schema_component *component = name_search(name_of(part.component), declared->components,
                                                    declared->component_count, sizeof *component);
    return component != NULL &&
           (part.field == NULL || path_find(component, part.field).kind != PATH_UNKNOWN);
}

typedef enum direction { FROM_NAME, TO_NAME } direction;

/* The earliest rename from or to a name whose moment lies from `first` to `last`, or null. */
static const listed_change *find_rename(const change_list *list, direction way, subject part,
                                        uint64_t first, uint64_t last) {
    const listed_change *found = NULL;
    for (const listed_change *change = list->changes; change < list->changes + list->count;
         change++) {
        if (change->given.former_name != NULL && moment_of(change) >= first &&
            moment_of(change) <= last && (found == NULL || moment_of(change) < moment_of(found)) &&
            (way == FROM_NAME ? change_renames_from(change, part)
                              : is_same_subject(change->about, part))) {
            found = change;
        }
    }
    return found;
}

/* Follows the renames of something that is not declared, from a version on. */
static const char *last_name(const change_list *list, const db_schema *declared, subject part,
                             uint32_t version) {
    for (uint32_t steps = 0; steps < MAX_CHAIN && !is_declared(declared, part); steps++) {
        const listed_change *later =
            find_rename(list, FROM_NAME, part, (uint64_t)version + 1, NO_VERSION);
        if (later == NULL) {
            break;
        }
        part = later->about;
        if (later->given.version != 0) {
            break; /* it is resolved already */
        }
        version = UINT32_MAX;
    }
    return subject_name(part);
}

/* Whether a later version has discarded what had the name, and then renamed something else to it.
 */
static bool is_replaced_after(const change_list *list, subject part, uint32_t version) {
    uint32_t first_discard = UINT32_MAX;
    uint32_t last_rename = 0;
    for (const listed_change *change = list->changes; change < list->changes + list->count;
         change++) {
        const pawl_change *given = &change->given;
        if (given->version > version && is_same_subject(subject_as_called(change), part)) {
            first_discard =
                (uint32_t)min_u64(first_discard, given->discard ? given->version : UINT32_MAX);
            last_rename =
                (uint32_t)max_u64(last_rename, given->former_name != NULL ? given->version : 0);
        }
    }
    return first_discard <= last_rename;
}

/* Keeps the first doubt, since a doubt about a component covers its fields. */
static void note_ambiguity(listed_change *change, subject part) {
    if (subject_name(change->ambiguous) == NULL) {
        change->ambiguous = part;
    }
}

/* The last name of what a change with a version calls by a declared name. If a later rename has
 * taken that name away, the change means either what had the name then, or what has it now.
 * `former` is the change's former name for the part, or null. */
static const char *choose_holder(const change_list *list, listed_change *change, subject part,
                                 const char *former) {
    const uint64_t version = change->given.version;
    const char *name = subject_name(part);
    const listed_change *away = find_rename(list, FROM_NAME, part, version + 1, UINT32_MAX);
    if (away == NULL || is_same_subject(away->about, part)) {
        return name;
    }
    /* What has the name now did not exist then, or the change would rename it to what it was. */
    const listed_change *into = find_rename(list, TO_NAME, part, version + 1, UINT32_MAX);
    if (into == NULL || is_same_name(former, into->given.former_name)) {
        return subject_name(away->about);
    }
    if (!is_same_name(former, name)) {
        note_ambiguity(change, part);
    }
    return name;
}

/* Resolves one of a change's names. All later changes are resolved already. */
static const char *resolve(const change_list *list, const db_schema *declared,
                           listed_change *change, subject part) {
    const pawl_change *given = &change->given;
    const bool is_own = is_same_subject(part, change->about);
    const char *name = subject_name(part);
    if (!is_declared(declared, part)) {
        /* Consent without a version never ends, so it must not pass to another name. */
        const bool stays =
            is_own && given->version == 0 && given->discard && given->former_name == NULL;
        name = stays ? name : last_name(list, declared, part, given->version);
    } else if (given->version != 0) {
        name = choose_holder(list, change, part, is_own ? given->former_name : NULL);
    }
    /* A discard under an old name may have been for what had that name before its version. */
    const bool discards_renamed =
        is_own && given->discard && !is_same_name(name, subject_name(part));
    if (given->version != 0 &&
        (discards_renamed || is_replaced_after(list, part, given->version))) {
        note_ambiguity(change, subject_named(part, name));
    }
    return name;
}

static int compare_latest_first(const void *a, const void *b) {
    const uint64_t left = moment_of(*(listed_change *const *)a);
    const uint64_t right = moment_of(*(listed_change *const *)b);
    return (left < right) - (left > right);
}

pawl_status renames_resolve(const os_table *os, change_list *list, const db_schema *declared) {
    listed_change **order = memory_allocate(os, list->count * sizeof(listed_change *));
    if (order == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < list->count; i++) {
        order[i] = &list->changes[i];
    }
    qsort(order, list->count, sizeof(listed_change *), compare_latest_first);
    for (size_t i = 0; i < list->count; i++) {
        subject *about = &order[i]->about;
        if (about->archetype != NULL) {
            about->archetype =
                resolve(list, declared, order[i], (subject){.archetype = about->archetype});
        }
        if (about->component != NULL) {
            about->component =
                resolve(list, declared, order[i], (subject){.component = about->component});
        }
    }
    /* A field's renames are found by the last name of its component. */
    for (size_t i = 0; i < list->count; i++) {
        subject *about = &order[i]->about;
        if (about->field != NULL) {
            about->field = resolve(list, declared, order[i], *about);
        }
    }
    memory_release(os, order);
    return PAWL_OK;
}

bool renames_swap_for_ever(const change_list *list, const listed_change *change,
                           const db_schema *declared) {
    const listed_change *link =
        change->given.version == 0 && change->given.former_name != NULL ? change : NULL;
    for (uint32_t steps = 0; link != NULL && steps < MAX_CHAIN; steps++) {
        if (!is_declared(declared, subject_as_called(link))) {
            return false;
        }
        link = find_rename(list, FROM_NAME, link->about, NO_VERSION, NO_VERSION);
        if (link == change) {
            return steps > 0;
        }
    }
    return false;
}
