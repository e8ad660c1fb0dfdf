/* A schema as the data commands hold it, and room for the values of one entity. */
#ifndef CLI_DATA_LAYOUT_H
#define CLI_DATA_LAYOUT_H

#include "cli/data/status.h"

/* Whoever fills a zeroed one frees it, whatever the status. */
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

/* The names are the database's, and live as long as it does. */
pawl_status layout_of_world(Layout *layout, const pawl_db *db);
void layout_free(Layout *layout);
/* Zeroed memory that lives as long as the layout, or null. */
void *layout_allocate(Layout *layout, size_t count, size_t element_size);

/* `base` with this schema. */
pawl_options layout_options(const Layout *layout, const pawl_options *base);
/* Null if there is none. */
const pawl_component *layout_find_component(const Layout *layout, const char *name, size_t length);
/* The number of an archetype. A failure lists those that there are. */
pawl_status layout_find_archetype(const Layout *layout, const char *name, size_t *number);

/* Of one element; text and bytes have elements of one byte. */
uint32_t element_size(pawl_type type);
uint32_t element_count(const pawl_field *field);
bool is_byte_string(pawl_type type);

typedef struct {
    const char *archetype;
    size_t count;
    const pawl_component *components[PAWL_MAX_ARCHETYPE_COMPONENTS];
    uint8_t *values[PAWL_MAX_ARCHETYPE_COMPONENTS];
    bool enabled[PAWL_MAX_ARCHETYPE_COMPONENTS];
} Draft;

/* For a layout that the library has accepted. The values start as zeroes, and the layout owns them.
 */
pawl_status draft_prepare(Draft *draft, Layout *layout, size_t archetype);
pawl_initial draft_initial(const Draft *draft, size_t slot);

#endif
