/* Crashes: a child process opens the fixture's database, works, and dies by SIGKILL.
 *
 * The test's own database is closed first and left closed. The child may assert, and reports
 * through share_memory. SIGKILL spares the page cache, so these cannot reveal a missing sync. */
#ifndef PAWL_TESTS_SUPPORT_CRASH_H
#define PAWL_TESTS_SUPPORT_CRASH_H

#include "fixture.h"

#include <sys/types.h>

typedef void crash_work(fixture *test);

/* Dies when `work` returns or calls crash_now. */
void crash_after(fixture *test, crash_work *work);

/* Dies at a moment, counted from 1, of which there is one before and one after every operation
 * that changes a file, on any thread and from the start of the open. Returns false if `work`
 * finished first. */
bool crash_at(fixture *test, crash_work *work, uint32_t moment);

_Noreturn void crash_now(void);

/* The halves of crash_after, for a test that acts while the child lives. */
pid_t start_doomed_child(fixture *test, crash_work *work);
void await_doomed_child(pid_t child);

#endif
