/* Decodes a welcome into the descriptions that a mirror hands out. */
#ifndef PAWL_NET_WELCOME_H
#define PAWL_NET_WELCOME_H

#include "fields.h"
#include "rows.h"

typedef struct mirrored_view {
    pawl_view_layout layout;
    uint32_t offsets[PAWL_MAX_VIEW_COMPONENTS]; /* of the values, from the start of a row */
    uint32_t unbounded_parts;     /* a bit for each component that has unbounded fields */
    const pawl_field **unbounded; /* those fields, in the order of a row's contents */
    uint32_t first_unbounded[PAWL_MAX_VIEW_COMPONENTS + 1]; /* by component, and then their count */
    rows entities;
} mirrored_view;

typedef struct welcome {
    mirrored_view *views;
    size_t view_count;
    const char **archetypes; /* by number, with nulls in the gaps */
    size_t archetype_bound;
    buffer allocations; /* every allocation above, for welcome_release */
} welcome;

/* Decodes a welcome, and fills in the members of `state` that it gives. Call welcome_release even
 * after a failure. */
pawl_status welcome_decode(reader *from, welcome *decoded, pawl_mirror_state *state);
void welcome_release(welcome *decoded);

static inline size_t aligned_size(size_t size) {
    return (size + 7) & ~(size_t)7;
}

#endif
