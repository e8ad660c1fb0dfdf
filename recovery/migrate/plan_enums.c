/* Plans the numbers of an enum. A stored number follows its name, and one without a name stays. */

#include "recovery/migrate/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A value's name as a change gives it: that of the field, a dot, and its own. */
typedef struct value_path {
    char text[2 * NAME_BYTES];
} value_path;

static value_path path_of(subject about, const enum_value *value) {
    value_path path = {{0}};
    (void)snprintf(path.text, sizeof path.text, "%s.%s", about.field, value->name);
    return path;
}

/* `paths` are those of the stored values. One that is too long for a name cannot be renamed. */
static const enum_value *find_origin(const migration *plan, subject about, const schema_field *from,
                                     const value_path *paths, const enum_value *declared) {
    const value_path own = path_of(about, declared);
    if (strlen(own.text) >= NAME_BYTES) {
        return name_search(name_of(declared->name), from->values, from->value_count,
                           sizeof *from->values);
    }
    const value_path *found =
        lineage_find_stored(&plan->rules.changes, subject_named(about, own.text),
                            (name_table){paths, from->value_count, sizeof *paths});
    return found != NULL ? &from->values[found - paths] : NULL;
}

static int compare_numbers(const void *a, const void *b) {
    const number_plan *left = a;
    const number_plan *right = b;
    if (left->from != right->from) {
        return left->from < right->from ? -1 : 1;
    }
    return left->fate != right->fate ? (int)left->fate - (int)right->fate
                                     : strcmp(left->name, right->name);
}

/* Leaves one entry for each number that does not stay. The first of a number's entries holds,
 * unless its names part. */
static void settle_numbers(field_plan *planned, uint32_t count) {
    number_plan *numbers = planned->numbers;
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        number_plan settled = numbers[first];
        for (end = first + 1; end < count && numbers[end].from == settled.from; end++) {
            if (numbers[end].fate == NUMBER_MOVES && numbers[end].to != settled.to) {
                settled.fate = NUMBER_IS_LOST;
            }
        }
        if (settled.fate != NUMBER_MOVES || settled.to != settled.from) {
            numbers[planned->number_count++] = settled;
        }
    }
}

static void note_numbers(migration *plan, subject about, const field_plan *planned) {
    for (const number_plan *number = planned->numbers;
         number < planned->numbers + planned->number_count; number++) {
        if (number->fate == NUMBER_MOVES) {
            migration_step(plan, PAWL_AUTOMATIC,
                           "%s: value \"%s\" goes from %" PRId64 " to %" PRId64,
                           phrase_of(about).text, number->name, number->from, number->to);
        } else if (number->fate == NUMBER_IS_DISCARDED) {
            migration_step(plan, PAWL_DISCARDED,
                           "%s: value \"%s\" is no longer declared, and becomes the default",
                           phrase_of(about).text, number->name);
        }
    }
}

pawl_status plan_enum(migration *plan, subject about, const schema_field *to, field_plan *planned) {
    const schema_field *from = planned->from;
    if (from->value_count == 0 || to->value_count == 0) {
        return PAWL_OK;
    }
    value_path *paths = migration_allocate(plan, from->value_count * sizeof *paths);
    number_plan *numbers = planned->numbers =
        migration_allocate(plan, (from->value_count + 2 * to->value_count) * sizeof *numbers);
    if (paths == NULL || numbers == NULL) {
        return FAIL_MEMORY();
    }
    uint32_t count = 0;
    for (const enum_value *stored = from->values; stored < from->values + from->value_count;
         stored++) {
        paths[count] = path_of(about, stored);
        const bool is_discarded =
            lineage_discards_stored(&plan->rules.changes, subject_named(about, paths[count].text));
        numbers[count++] = (number_plan){stored->value, 0, stored->name,
                                         is_discarded ? NUMBER_IS_DISCARDED : NUMBER_IS_LOST};
    }
    for (const enum_value *declared = to->values; declared < to->values + to->value_count;
         declared++) {
        const enum_value *stored = find_origin(plan, about, from, paths, declared);
        if (stored != NULL) {
            numbers[count++] =
                (number_plan){stored->value, declared->value, stored->name, NUMBER_MOVES};
            numbers[count++] = (number_plan){declared->value, 0, declared->name, NUMBER_IS_TAKEN};
        }
    }
    settle_numbers(planned, count);
    note_numbers(plan, about, planned);
    return PAWL_OK;
}
