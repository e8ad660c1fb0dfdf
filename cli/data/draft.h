/* Room for the values of one entity at a time. */
#ifndef CLI_DATA_DRAFT_H
#define CLI_DATA_DRAFT_H

#include "cli/data/layout.h"

/* The bytes of one field. Those of a fixed size lie in their component's value. An unbounded field
 * has its contents here instead, in memory of its own, and its member in the value stays zero. */
typedef struct {
    const pawl_field *field;
    char name[FIELD_PATH_SIZE]; /* "Component.field" */
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} Slot;

/* Adds `size` zeroes to an unbounded field's contents, with one more after them as a terminator.
 * Returns where they start, or null if memory runs out. */
uint8_t *slot_extend(Slot *slot, size_t size);

/* One component of the entity. */
typedef struct {
    const pawl_component *component;
    uint8_t *value;
    Slot *slots;     /* one for each field */
    bool is_present; /* it is among the values that make the entity */
    bool is_enabled;
} Part;

typedef struct {
    const char *archetype;
    bool is_singleton;
    size_t count;
    size_t declared_count; /* the archetype's own come first, and then all that can be attached */
    Part *parts;
    pawl_initial *initials;
} Draft;

/* Makes room for one entity of an archetype. The layout must be one that the library has accepted,
 * and must outlive the draft. Call entity_draft_free even after a failure. */
pawl_status entity_draft_prepare(Draft *draft, const Layout *layout, size_t archetype);

/* Leaves the draft zeroed. A zeroed one is ignored. */
void entity_draft_free(Draft *draft);

/* Zeroes a part's value, and empties its contents. */
void part_clear(Part *part);

/* Fills `initials` with the values and contents of the parts that are present, and returns how many
 * those are. */
size_t entity_draft_list_initials(const Draft *draft);

#endif
