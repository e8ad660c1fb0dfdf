#include "recovery/open/declaration.h"

#include "os/allocator.h"
#include "os/base/error.h"

pawl_status declaration_open(declaration *opened, const os_table *base,
                             const pawl_options *options) {
    *opened = (declaration){.os = base, .options = options != NULL ? *options : (pawl_options){0}};
    PAWL_TRY(allocator_open(base, &opened->options, &opened->os));
    if (!schema_is_declared(&opened->options)) {
        return PAWL_OK;
    }
    PAWL_TRY(schema_build(opened->os, &opened->options, &opened->schema));
    return changes_read(opened->os, &opened->options, &opened->schema, &opened->changes);
}

void declaration_close(declaration *closed) {
    schema_release(closed->os, &closed->schema);
    changes_release(closed->os, &closed->changes);
}
