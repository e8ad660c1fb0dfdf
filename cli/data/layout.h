/* A schema as the data commands hold it. */
#ifndef CLI_DATA_LAYOUT_H
#define CLI_DATA_LAYOUT_H

#include "cli/data/status.h"
#include "cli/fields.h"

/* A schema. Start with a zeroed one, and call layout_free even after a failure. */
typedef struct {
    pawl_component *components;
    size_t component_count;
    pawl_archetype *archetypes; /* their lists have commas and no spaces */
    size_t archetype_count;
    uint32_t version;
    void **blocks;
    size_t block_count;
    size_t block_capacity;
} Layout;

/* Copies an open world's schema. The names belong to the database, and live as long as it does. */
pawl_status layout_of_world(Layout *layout, const pawl_db *db);
void layout_free(Layout *layout);
/* Zeroed memory that lives as long as the layout, or null. */
void *layout_allocate(Layout *layout, size_t count, size_t element_size);

/* Returns a copy of `base` that has the layout's schema. */
pawl_options layout_options(const Layout *layout, const pawl_options *base);
/* Returns the component of that name, or null. */
const pawl_component *layout_find_component(const Layout *layout, const char *name, size_t length);
/* Finds an archetype's number. A failure's message lists the archetypes that exist. */
pawl_status layout_find_archetype(const Layout *layout, const char *name, size_t *number);

#endif
