#include "cli/data/status.h"

#include <stdlib.h>

pawl_status note_progress(const pawl_options *options, const char *stage, uint64_t done,
                          uint64_t total) {
    return options->on_progress != NULL
               ? options->on_progress(options->user, &(pawl_progress){stage, done, total})
               : PAWL_OK;
}

void *reserve_elements(void *array, size_t *capacity, size_t count, size_t element_size) {
    if (array != NULL && count <= *capacity) {
        return array;
    }
    const size_t wanted = 2 * count + 16;
    void *larger = reallocarray(array, wanted, element_size);
    if (larger != NULL) {
        *capacity = wanted;
    }
    return larger;
}
