/* Keeps the memory of all sessions together under the hub's `memory_bytes`, at the expense of the
 * clients that have not read for longest. */
#include "ecs/clients/hub.h"

#include <stdlib.h>

/* The steps, from the mildest on. A client within its even share is never kicked. */
static const struct {
    session_cut cut;
    uint32_t quiet_ticks; /* it applies to clients with at least so many */
} steps[] = {{CUT_SPARE_ROOM, 0},
             {CUT_LATER_FRAMES, BEHIND_TICKS},
             {CUT_EVERYTHING, BEHIND_TICKS},
             {CUT_LATER_FRAMES, 0}};

static int quietest_first(const void *left, const void *right) {
    const session_state *a = &(*(session *const *)left)->state;
    const session_state *b = &(*(session *const *)right)->state;
    if (a->quiet_ticks != b->quiet_ticks) {
        return a->quiet_ticks > b->quiet_ticks ? -1 : 1;
    }
    return (a->held_bytes < b->held_bytes) - (a->held_bytes > b->held_bytes);
}

static void apply_cut(pawl_hub *hub, session *victim, session_cut cut) {
    session_state *state = &victim->state;
    if (state->is_kicked) {
        return;
    }
    hub->counts.memory_bytes -= state->held_bytes;
    session_shrink(hub, victim, cut);
    hub->counts.memory_bytes += state->held_bytes;
    if (cut == CUT_EVERYTHING) {
        static const char reason[] = "the client is too far behind for the server's memory";
        session_kick(state, reason, sizeof reason - 1);
        hub->counts.evicted++;
    }
}

void hub_limit_memory(pawl_hub *hub) {
    const uint64_t limit = hub->options.memory_bytes;
    size_t count = 0;
    hub->counts.memory_bytes = 0;
    for (size_t i = 0; i < hub->active_count; i++) {
        if (!hub->active[i]->state.is_leaving) {
            hub->counts.memory_bytes += hub->active[i]->state.held_bytes;
            hub->line[count++] = hub->active[i];
        }
    }
    if (hub->counts.memory_bytes <= limit) {
        return;
    }
    qsort((void *)hub->line, count, sizeof(session *), quietest_first);
    for (size_t step = 0; step < PAWL_COUNT(steps); step++) {
        for (size_t i = 0; i < count && hub->counts.memory_bytes > limit &&
                           hub->line[i]->state.quiet_ticks >= steps[step].quiet_ticks;
             i++) {
            if (steps[step].cut != CUT_EVERYTHING ||
                hub->line[i]->state.held_bytes > limit / count) {
                apply_cut(hub, hub->line[i], steps[step].cut);
            }
        }
    }
}
