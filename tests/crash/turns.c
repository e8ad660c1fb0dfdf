#include "turns.h"

#include "verdict.h"

#include <pawl/tools.h>

#include <string.h>

typedef struct turn_count {
    const char *system;
    uint32_t over;
} turn_count;

static pawl_status count_turn(void *user, const pawl_counter *counter) {
    static const char prefix[] = "turn:";
    turn_count *count = user;
    count->over +=
        strncmp(counter->name, prefix, strlen(prefix)) == 0 && counter->value != 0 &&
        (count->system == NULL || strcmp(counter->name + strlen(prefix), count->system) == 0);
    return PAWL_OK;
}

uint32_t count_turns_over(pawl_db *db, const char *system) {
    turn_count count = {system, 0};
    DEMAND_OK(pawl_db_counters(db, count_turn, &count));
    return count.over;
}
