/* What the pages' contexts share. A context runs in an empty folder. */
#include <pawl/pawl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                             \
    do {                                                                             \
        if (!(condition)) {                                                          \
            return pawl_fail(PAWL_ABORTED, "line %d: not %s", __LINE__, #condition); \
        }                                                                            \
    } while (0)

#define OPTIONS(component_list, archetype_list)                    \
    ((pawl_options){.components = component_list,                  \
                    .component_count = PAWL_COUNT(component_list), \
                    .archetypes = archetype_list,                  \
                    .archetype_count = PAWL_COUNT(archetype_list)})

/* The context defines this. */
static pawl_status run_page(void);

int main(void) {
    if (run_page() != PAWL_OK) {
        fprintf(stderr, "%s\n", pawl_last_error());
        return 1;
    }
    return 0;
}
