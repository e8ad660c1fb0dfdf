/* What `pawl profile` can make of a trace that has at least one tick. Each reads it once more, and
 * leaves a failure to write in the file's error flag. */
#ifndef CLI_PROFILE_OUTPUTS_H
#define CLI_PROFILE_OUTPUTS_H

#include "cli/profile/summary.h"

pawl_status print_slowest_ticks(const Summary *summary, size_t count);
pawl_status write_page(const Summary *summary, FILE *file);
pawl_status write_perfetto(const Summary *summary, FILE *file);

#endif
