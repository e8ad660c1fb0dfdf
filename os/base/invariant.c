/* Reports a broken invariant. A build without assertions has no code here. */
#include "os/base/invariant.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef PAWL_ASSERTIONS
void invariant_broken(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
    abort();
}
#endif
