/* Error messages that are put into words only if someone reads them. They are for failures that
 * programs expect and ignore at a high rate, such as a search that finds nothing. */
#ifndef PAWL_OS_BASE_DEFERRED_ERROR_H
#define PAWL_OS_BASE_DEFERRED_ERROR_H

#include <stddef.h>

enum { ERROR_FACTS_BYTES = 320 };

/* Replaces the thread's message, and keeps a copy of `facts`. If the message is read, `describe`
 * gets that copy, at any alignment, and calls error_set. By then the database may be closed, so
 * the facts must point to nothing. */
void error_defer(void (*describe)(const void *facts), const void *facts, size_t size);

#endif
