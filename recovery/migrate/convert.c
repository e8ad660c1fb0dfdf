#include "recovery/migrate/convert.h"

#include "db/heap/heap.h"
#include "db/schema/values.h"
#include "recovery/migrate/plan.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_signed(pawl_type type) {
    return type <= PAWL_I64;
}

static bool is_integer(pawl_type type) {
    return type <= PAWL_U64 || type == PAWL_BOOL;
}

static bool type_widens(pawl_type from, pawl_type to) {
    if (from == to || (from == PAWL_BOOL && (to == PAWL_U8 || to == PAWL_I8))) {
        return true;
    }
    const bool takes_all =
        to == PAWL_F32 || to == PAWL_F64 || is_signed(to) || (to <= PAWL_U64 && !is_signed(from));
    return type_size(to) > type_size(from) &&
           (is_integer(from) ? takes_all : from == PAWL_F32 && to == PAWL_F64);
}

bool field_widens(const schema_field *from, const schema_field *to) {
    if (from->is_unbounded && !to->is_unbounded) {
        return false;
    }
    if (from->type == PAWL_BYTES) {
        return to->is_unbounded
                   ? to->type == PAWL_BYTES
                   : (to->type == PAWL_BYTES || to->type == PAWL_STRUCT) && to->size == from->size;
    }
    return type_widens(from->type, to->type) &&
           (to->is_unbounded || to->size / to->element_size >= from->size / from->element_size);
}

bool field_keeps_bytes(const field_plan *planned, const schema_field *to) {
    return planned->from->type == PAWL_BYTES ||
           (planned->from->type == to->type && planned->number_count == 0 &&
            (planned->element == NULL || planned->element->is_same));
}

static int64_t read_integer(pawl_type type, const uint8_t *bytes) {
    const uint32_t unused_bits = 64 - 8 * type_size(type);
    uint64_t number = 0;
    memcpy(&number, bytes, type_size(type));
    return is_signed(type) ? (int64_t)(number << unused_bits) >> unused_bits : (int64_t)number;
}

static void widen_number(pawl_type from_type, const uint8_t *from, pawl_type to_type, uint8_t *to) {
    /* Only a float or an integer of up to 32 bits can be widened. */
    const int64_t integer = read_integer(from_type, from);
    float narrow = 0;
    memcpy(&narrow, &integer, sizeof narrow);
    const double wide = from_type == PAWL_F32 ? narrow : (double)integer;
    narrow = (float)integer;
    const void *sources[] = {&integer, &narrow, &wide};
    memcpy(to, sources[(to_type == PAWL_F32) + 2 * (to_type == PAWL_F64)], type_size(to_type));
}

/* The conversion of one entity's component. */
typedef struct value_job {
    migration *plan;
    const schema_component *component;
    pawl_entity entity;
    const uint8_t *stored; /* or null */
    uint32_t since;        /* earlier functions do not count */
} value_job;

/* What a function gets, with what pawl_conversion_set needs behind it. */
typedef struct function_call {
    pawl_conversion conversion;
    const value_job *job;
    const schema_field *field;
    uint8_t *member;
} function_call;

/* Gives an unbounded member zeroed contents of its own. */
static pawl_status make_contents(const value_job *job, const schema_field *field, size_t count,
                                 uint8_t *member, uint8_t **contents) {
    if (count > PAWL_MAX_VALUE_BYTES / field->element_size) {
        (void)contents_explain_limit(job->component, field);
        return PAWL_LIMIT;
    }
    if ((*contents = allocations_add(&job->plan->scratch, job->plan->os,
                                     count * field->element_size)) == NULL) {
        return FAIL_MEMORY();
    }
    handle_put(member, handle_of_pointer(*contents, count, 0));
    return PAWL_OK;
}

pawl_status pawl_conversion_set(const pawl_conversion *conversion, const void *contents,
                                size_t size) {
    REQUIRE(conversion);
    const function_call *call = (const function_call *)conversion;
    uint8_t *copy = NULL;
    if (!call->field->is_unbounded) {
        return FAIL(PAWL_INVALID, "field \"%s\" is not unbounded; write to `to`",
                    call->field->name);
    }
    PAWL_TRY(contents_check(call->job->component, call->field, contents, size));
    PAWL_TRY(make_contents(call->job, call->field, size / call->field->element_size, call->member,
                           &copy));
    if (size > 0) {
        memcpy(copy, contents, size);
    }
    return PAWL_OK;
}

static const void *stored_contents(const schema_field *field, const uint8_t *value, size_t *size) {
    *size = field->is_unbounded ? contents_size(field, value) : field->size;
    return field->is_unbounded ? handle_contents(NULL, value + field->offset)
                               : value + field->offset;
}

pawl_status pawl_conversion_get(const pawl_conversion *conversion, const char *field,
                                const void **contents, size_t *size) {
    REQUIRE(conversion);
    REQUIRE(contents);
    REQUIRE(size);
    const value_job *job = ((const function_call *)conversion)->job;
    const schema_field *stored =
        job->stored != NULL
            ? component_field(job->plan->components[job->component->number].from, name_of(field))
            : NULL;
    if (stored == NULL) {
        return FAIL(PAWL_NOT_FOUND,
                    "component \"%s\" has no stored field \"%.200s\" for this entity",
                    job->component->name, name_of(field).text);
    }
    *contents = stored_contents(stored, job->stored, size);
    return PAWL_OK;
}

/* `from` is the stored struct that has the field, or null. */
static pawl_status call_function(const value_job *job, const field_plan *planned,
                                 const schema_field *declared, const uint8_t *from,
                                 uint8_t *member) {
    migration *plan = job->plan;
    const schema_field *stored = from != NULL ? planned->from : NULL;
    if (declared->is_unbounded && plan->decoy == NULL &&
        (plan->decoy = migration_allocate(plan, PAWL_MAX_COMPONENT_BYTES)) == NULL) {
        return FAIL_MEMORY();
    }
    function_call call = {
        {.user = plan->rules.user,
         .entity = job->entity,
         .to = declared->is_unbounded ? plan->decoy : member,
         .stored_component = job->stored,
         .stored_component_size =
             job->stored != NULL ? plan->components[job->component->number].from->size : 0,
         .stored_version = plan->from->version},
        job,
        declared,
        member};
    if (stored != NULL) {
        size_t size = 0;
        call.conversion.from = stored_contents(stored, from, &size);
        call.conversion.from_size = (uint32_t)size;
        call.conversion.from_type = stored->type;
    }
    error_clear();
    pawl_status status = planned->convert(&call.conversion);
    if (status == PAWL_OK && declared->is_unbounded && !handle_is_zero(handle_at(plan->decoy))) {
        status = FAIL(PAWL_INVALID,
                      "it wrote to `to`, but an unbounded field needs pawl_conversion_set");
    }
    return status == PAWL_OK
               ? status
               : FAIL(PAWL_INVALID,
                      "component \"%s\": the function for field \"%s\" failed (%s): %s",
                      job->component->name, declared->name, pawl_status_name(status),
                      pawl_last_error());
}

/* A gap that shrinks loses its end, unless it starts with as many zeroes. Those are the padding
 * before an aligned member, which the new layout no longer needs. */
static void carry_gap(const field_plan *field, const uint8_t *from, uint8_t *to) {
    const uint8_t *gap = from + field->gap_offset;
    uint32_t zeroes = 0;
    while (zeroes < field->gap_slack && gap[zeroes] == 0) {
        zeroes++;
    }
    memcpy(to, zeroes == field->gap_slack ? gap + zeroes : gap, field->gap_size);
}

static int compare_number(const void *wanted, const void *listed) {
    const int64_t left = *(const int64_t *)wanted;
    const int64_t right = ((const number_plan *)listed)->from;
    return (left > right) - (left < right);
}

static pawl_status convert_number(const value_job *job, const field_plan *planned,
                                  const schema_field *declared, const uint8_t *from, uint8_t *to) {
    const int64_t number = read_integer(planned->from->type, from);
    const number_plan *fate = planned->number_count > 0
                                  ? bsearch(&number, planned->numbers, planned->number_count,
                                            sizeof *fate, compare_number)
                                  : NULL;
    if (fate == NULL) {
        widen_number(planned->from->type, from, declared->type, to);
    } else if (fate->fate == NUMBER_MOVES) {
        memcpy(to, &fate->to, declared->element_size);
    } else if (fate->fate == NUMBER_IS_LOST) {
        return FAIL(PAWL_INVALID,
                    "component \"%s\": field \"%s\" holds \"%s\", for which the enum has no single "
                    "value now; that needs a change for \"%s.%s\" with `discard`, or a "
                    "`former_name` if it was renamed",
                    job->component->name, declared->name, fate->name, declared->name, fate->name);
    } else if (fate->fate == NUMBER_IS_TAKEN) {
        return FAIL(
            PAWL_INVALID,
            "component \"%s\": field \"%s\" holds %" PRId64
            ", which had no name and would become \"%s\"; that needs a change with `convert`",
            job->component->name, declared->name, number, fate->name);
    }
    return PAWL_OK;
}

static pawl_status fill_fields(const value_job *job, const component_plan *whole,
                               const schema_component *declared, const uint8_t *from, uint8_t *to);

/* Fills the structs of an array or a list, of which the first `stored_count` are stored. */
static pawl_status fill_elements(const value_job *job, const field_plan *planned,
                                 const schema_field *declared, const uint8_t *from,
                                 size_t stored_count, uint8_t *to) {
    const size_t count =
        declared->is_unbounded ? stored_count : declared->size / declared->element_size;
    for (size_t i = 0; i < count; i++, to += declared->element_size) {
        if (declared->is_unbounded) {
            memcpy(to, planned->element->blank, declared->element_size);
        }
        PAWL_TRY(fill_fields(job, planned->element, declared->element,
                             i < stored_count ? from + i * planned->from->element_size : NULL, to));
    }
    return PAWL_OK;
}

/* `from` and `to` are the members. */
static pawl_status keep_values(const value_job *job, const field_plan *planned,
                               const schema_field *declared, const uint8_t *from, uint8_t *to) {
    const schema_field *stored = planned->from;
    size_t count = stored->size / stored->element_size;
    if (stored->is_unbounded) {
        count = handle_at(from).count;
        from = handle_contents(NULL, from);
    } else if (stored->type == PAWL_TEXT && declared->is_unbounded) {
        count = strnlen((const char *)from, count);
    }
    if (field_keeps_bytes(planned, declared) && declared->is_unbounded) {
        handle_put(to, handle_of_pointer(from, count, 0));
        return PAWL_OK;
    }
    if (field_keeps_bytes(planned, declared)) {
        memset(to, 0, declared->type == PAWL_TEXT ? declared->size : 0);
        memcpy(to, from, stored->size);
        return PAWL_OK;
    }
    if (declared->is_unbounded) {
        PAWL_TRY(make_contents(job, declared, count, to, &to));
    }
    if (declared->element != NULL) {
        return fill_elements(job, planned, declared, from, count, to);
    }
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(convert_number(job, planned, declared, from + i * stored->element_size,
                                to + i * declared->element_size));
    }
    return PAWL_OK;
}

/* Fills a component or an element, which holds its defaults. */
static pawl_status fill_fields(const value_job *job, const component_plan *whole,
                               const schema_component *declared, const uint8_t *from, uint8_t *to) {
    for (uint32_t i = 0; i < declared->field_count; i++) {
        const field_plan *planned = &whole->fields[i];
        const schema_field *field = &declared->fields[i];
        uint8_t *member = to + field->offset;
        if (from != NULL) {
            carry_gap(planned, from, member + field->size);
        }
        if (planned->convert != NULL && planned->convert_version >= job->since) {
            PAWL_TRY(call_function(job, planned, field, from, member));
        } else if (planned->keeps_values && from != NULL) {
            PAWL_TRY(keep_values(job, planned, field, from + planned->from->offset, member));
        } else if (field->element != NULL) {
            PAWL_TRY(fill_elements(job, planned, field, NULL, 0, member));
        }
    }
    return PAWL_OK;
}

static pawl_status check_result(const schema_component *component, const uint8_t *value) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        PAWL_TRY(contents_check(component, field, handle_contents(NULL, value + field->offset),
                                contents_size(field, value)));
    }
    return value_check(component, value);
}

static pawl_status run_job(const value_job *job, const uint8_t *blank, uint8_t *to) {
    const schema_component *component = job->component;
    const component_plan *whole = &job->plan->components[component->number];
    const bool copies = whole->is_same && job->stored != NULL;
    if (component->is_tag) {
        to[0] = 0;
        return PAWL_OK;
    }
    bytes_copy(to, copies ? job->stored : blank, component->size);
    pawl_status status = copies ? PAWL_OK : fill_fields(job, whole, component, job->stored, to);
    if (status == PAWL_OK && is_checked(component) &&
        !(copies && is_checked(whole->from) && !whole->needs_check)) {
        status = check_result(component, to);
    }
    if (status == PAWL_OK || status == PAWL_NO_MEMORY) {
        return status;
    }
    migration_step(job->plan, PAWL_REFUSED, "entity %" PRIu64 ": %s", job->entity.id,
                   pawl_last_error());
    return migration_verdict(job->plan);
}

pawl_status convert_component(migration *plan, const schema_component *component,
                              pawl_entity entity, const uint8_t *from, uint8_t *to) {
    return run_job(&(value_job){plan, component, entity, from, 0},
                   plan->components[component->number].blank, to);
}

pawl_status convert_value(migration *plan, const schema_archetype *archetype, uint32_t column,
                          pawl_entity entity, const uint8_t *from, uint8_t *to) {
    const archetype_plan *planned = &plan->archetypes[archetype->number];
    return run_job(&(value_job){plan, archetype->columns[column].component, entity, from,
                                planned->since[column]},
                   planned->blanks[column], to);
}

uint64_t convert_enabled(const migration *plan, const schema_archetype *archetype,
                         uint64_t enabled) {
    const archetype_plan *planned = &plan->archetypes[archetype->number];
    uint64_t converted = planned->gained_enabled;
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        converted |=
            planned->from_column[i] != NO_COLUMN && (enabled & bit(planned->from_column[i])) != 0
                ? bit(i)
                : 0;
    }
    return converted;
}

pawl_status convert_carrier(migration *plan, const schema_component *heir, pawl_entity entity,
                            bool *keeps) {
    const schema_archetype *host = schema_archetype_of(&plan->to, entity);
    *keeps = false;
    if (host == NULL || plan->archetypes[host->number].from == NULL) {
        return PAWL_OK;
    }
    const subject about = {host->name, heir->name, NULL};
    *keeps = archetype_may_have(&plan->to, host, heir) &&
             (heir->is_attachable || (plan->archetypes[host->number].was_attached &
                                      bit(host->column_of[heir->number])) != 0);
    if (*keeps || !is_stored(plan->components[heir->number].from) ||
        lineage_discards_stored(&plan->rules.changes, about)) {
        return PAWL_OK;
    }
    migration_step(plan, PAWL_REFUSED,
                   "%s can no longer be attached, and entity %" PRIu64
                   " has it; that needs a change with `discard`",
                   phrase_of(about).text, entity.id);
    return migration_verdict(plan);
}
