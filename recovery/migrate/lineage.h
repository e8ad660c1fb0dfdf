/* What the changes that count for a stored world say about a part of the schema: what it continues,
 * when its data began, and how that is filled in. */
#ifndef PAWL_RECOVERY_MIGRATE_LINEAGE_H
#define PAWL_RECOVERY_MIGRATE_LINEAGE_H

#include "recovery/migrate/changes.h"

/* An array that is sorted by name, as name_search takes it. */
typedef struct name_table {
    const void *array;
    size_t count;
    size_t element_size;
} name_table;

/* Returns the element of `stored` that a declared archetype, component or field continues, under
 * its own or a former name. Returns null if it is new. */
const void *lineage_find_stored(const change_list *list, subject about, name_table stored);

/* Returns a change that may or may not be about a declared archetype, component or field, where
 * that matters for this world; or null. */
const listed_change *lineage_find_ambiguous(const change_list *list, subject about,
                                            name_table stored);

/* Versions at which a declared subject's data may have started afresh. Each is 0 if there is none.
 */
typedef struct lifetime {
    uint32_t added;     /* by a change with `is_new` */
    uint32_t discarded; /* by the last discard after that */
    /* That discard was no idle consent, since there is an earlier one or a later default. */
    bool has_restarted;
} lifetime;

lifetime lineage_lifetime(const change_list *list, subject about);

/* A discard that comes with a rename may free the new name, or be for the renamed data. Returns the
 * version of one that the stored holder of the name does not explain, or 0. */
uint32_t lineage_spare_discard(const change_list *list, subject about, name_table stored);

/* Whether a change consents to losing a declared subject's data. */
bool lineage_discards(const change_list *list, subject about);
/* The same for something that nothing continues, under its stored name or that of a struct round
 * it. */
bool lineage_discards_stored(const change_list *list, subject about);

/* The changes without a version, and those with one from `first` to `last`. */
typedef struct version_range {
    uint32_t first;
    uint32_t last;
} version_range;

/* Returns the earliest change in the range that gives the subject a default, or null. */
const pawl_change *lineage_default(const change_list *list, subject about, version_range range);

/* Whether a change in the range gives a default to a component's field, even to a dropped one. */
bool lineage_has_field_default(const change_list *list, const char *component, version_range range);

/* Whether a change before `version` has given a default or a function to a component, or to one of
 * its fields. */
bool lineage_fills_before(const change_list *list, const char *component, uint32_t version);

/* Sets `*found` to the change with a field's conversion function, from version `since` on; or null.
 * `differs` says that the field is new, or has another type or size. Returns false if several
 * different functions count. */
bool lineage_function(const change_list *list, subject about, uint32_t since, bool differs,
                      const pawl_change **found);

#endif
