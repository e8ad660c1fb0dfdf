/* Builds the frames, and shares out the tick's budget for whole views.
 *
 * Changes and replies are never held back for the budget. Whole views are: their clients wait in a
 * line, in which each account has one place in a round, and each in turn gets one part. A client
 * that has no views yet gets no frame until its turn, so views that fit in a part come whole. */
#include "ecs/clients/hub.h"

#include <stdlib.h>

enum { FLAGS_OFFSET = PAWL_MESSAGE_HEADER_BYTES + 4 * sizeof(uint64_t) };

/* Appends the views' items, sets the frame's flags, and returns the bytes of whole views. */
static size_t encode_views(pawl_hub *hub, session *to, size_t allowance, uint8_t *flags) {
    hub->frame.contents_room = hub->contents_share + hub->spare_contents_bytes;
    size_t spent = 0;
    *flags = to->state.flow == RESUMING ? PAWL_FRAME_RESYNC : 0;
    for (uint32_t i = 0; i < hub->options.view_count; i++) {
        spent += subscription_encode(&to->subscriptions[i], &hub->replicas[i], i,
                                     allowance - min_u64(spent, allowance), &hub->frame);
        *flags |= to->subscriptions[i].unsent.count > 0 ? PAWL_FRAME_PARTIAL : 0;
    }
    hub->spare_contents_bytes = min_u64(hub->spare_contents_bytes, hub->frame.contents_room);
    return spent;
}

/* Posts a frame that has about `allowance` bytes of whole views at most, and returns how many. */
static size_t send_frame(pawl_hub *hub, session *to, tick_clock clock, size_t allowance) {
    session_state *state = &to->state;
    encoder *out = &hub->frame;
    encode_begin(out, PAWL_MESSAGE_FRAME);
    const uint64_t head[] = {clock.tick, (uint64_t)clock.time_ns, state->settled, state->entity.id};
    encode_bytes(out, head, sizeof head);
    uint8_t flags = 0;
    encode_number(out, flags, 1);
    const size_t spent = encode_views(hub, to, allowance, &flags);
    /* Changes that are too large give way to a resync, which waits in line and comes in parts. */
    const bool can_resync =
        state->has_views && (out->status == PAWL_LIMIT || out->bytes.size > PART_BYTES);
    if (state->replies.bytes.size > state->posted_replies) {
        encode_bytes(out, state->replies.bytes.data + state->posted_replies,
                     state->replies.bytes.size - state->posted_replies);
    }

    if (out->status == PAWL_OK) {
        out->bytes.data[FLAGS_OFFSET] = flags;
        out->status = state->replies.status;
    }
    const pawl_status status = encode_end(out);
    if (status == PAWL_LIMIT && !can_resync) {
        static const char reason[] = "a frame was too large to send";
        session_kick(state, reason, sizeof reason - 1);
    }
    state->has_views =
        session_post(hub, to, status == PAWL_OK ? &out->bytes : &(byte_buffer){0}, false);
    if (state->has_views) {
        hub->counts.frames++;
        hub->counts.frame_bytes += out->bytes.size;
        hub->counts.resyncs += state->flow == RESUMING;
    }
    if (state->has_views && spent > 0 && (flags & PAWL_FRAME_PARTIAL) != 0) {
        session_await_part(to);
    }
    return spent;
}

/* For a client whose turn has not come. A kicked one gets its last replies all the same. */
static void pass_over(pawl_hub *hub, session *waiting, tick_clock clock) {
    if (waiting->state.has_views || waiting->state.is_kicked) {
        (void)send_frame(hub, waiting, clock, 0);
        return;
    }
    for (size_t i = 0; i < hub->options.view_count; i++) {
        waiting->subscriptions[i].now.is_open = false;
    }
}

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int by_account(const void *left, const void *right) {
    const session *a = *(session *const *)left;
    const session *b = *(session *const *)right;
    return a->account != b->account ? compare_numbers(a->account, b->account)
                                    : compare_numbers(a->state.turn, b->state.turn);
}

static int by_place(const void *left, const void *right) {
    const session_state *a = &(*(session *const *)left)->state;
    const session_state *b = &(*(session *const *)right)->state;
    return a->round != b->round ? compare_numbers(a->round, b->round)
                                : compare_numbers(a->place, b->place);
}

static bool share_account(const session *a, const session *b) {
    return a->account != 0 && a->account == b->account;
}

/* Within a round, an account stands where the last of its clients joined the line. So it goes to
 * the back whenever one of them is served and needs more, or comes anew. Each client of account 0
 * counts as an account of its own. */
static void sort_line(session **line, size_t count) {
    qsort((void *)line, count, sizeof(session *), by_account);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = first + 1;
        while (end < count && share_account(line[first], line[end])) {
            end++;
        }
        for (size_t i = first; i < end; i++) {
            line[i]->state.round = (uint32_t)(i - first);
            line[i]->state.place = line[end - 1]->state.turn;
        }
    }
    qsort((void *)line, count, sizeof(session *), by_place);
}

static bool starts_a_view(const pawl_hub *hub, const session *asked) {
    bool starts = false;
    for (size_t i = 0; i < hub->options.view_count; i++) {
        starts |= asked->subscriptions[i].now.is_open && !asked->subscriptions[i].before.is_open;
    }
    return starts;
}

static void serve_line(pawl_hub *hub, size_t count, tick_clock clock, size_t spent) {
    const size_t budget = hub->options.join_bytes_per_tick;
    /* Whole views alone must not bring a client that reads slowly over its share of the memory. */
    const uint64_t share = hub->options.memory_bytes / max_u64(hub->active_count, 1);
    const uint64_t most =
        min_u64(min_u64(PART_BYTES, budget), max_u64(share / 8, SMALL_VIEW_BYTES));
    const bool is_tight = hub->counts.memory_bytes > hub->options.memory_bytes / 4;
    sort_line(hub->line, count);
    for (size_t i = 0; i < count; i++) {
        session *next = hub->line[i];
        const size_t room = starts_a_view(hub, next) ? PART_BYTES : next->state.part_room;
        if (spent < budget && room > 0 && !(is_tight && next->state.quiet_ticks >= BEHIND_TICKS)) {
            spent += send_frame(hub, next, clock, min_u64(room, most));
            next->state.turn = 0;
        } else {
            pass_over(hub, next, clock);
        }
    }
}

/* Returns an upper bound on the bytes of whole views that the client is owed. */
static size_t plan_views(pawl_hub *hub, session *to, size_t small_bytes) {
    size_t owed = 0;
    for (size_t i = 0; i < hub->options.view_count; i++) {
        owed += subscription_plan(&to->subscriptions[i], &hub->replicas[i], small_bytes);
    }
    return owed;
}

void hub_send_frames(pawl_hub *hub, tick_clock clock) {
    const size_t budget = hub->options.join_bytes_per_tick;
    const size_t small_bytes = min_u64(SMALL_VIEW_BYTES, budget / 4);
    /* A large value that many clients see must not be copied for all of them at once. */
    hub->spare_contents_bytes = hub->options.memory_bytes / 4;
    hub->contents_share =
        max_u64(hub->spare_contents_bytes / max_u64(hub->active_count, 1), SMALL_VIEW_BYTES);
    size_t spent = 0;
    size_t count = 0;
    for (size_t i = 0; i < hub->active_count; i++) {
        session *to = hub->active[i];
        if (!session_gets_frame(&to->state)) {
            continue;
        }
        /* Small views skip the line. Those of joins and resyncs may take half of the budget that
         * way. The others cost no more than a frame of changes can, and are not counted. */
        const size_t owed = plan_views(hub, to, small_bytes);
        const bool is_counted = owed > 0 && !to->state.has_views;
        if (owed <= small_bytes && (!is_counted || spent < budget / 2)) {
            const size_t bytes = send_frame(hub, to, clock, owed);
            spent += is_counted ? bytes : 0;
            to->state.turn = 0;
        } else {
            to->state.turn = to->state.turn != 0 ? to->state.turn : ++hub->last_turn;
            hub->line[count++] = to;
        }
    }
    serve_line(hub, count, clock, spent);
    buffer_clear(hub->os, &hub->frame.bytes);
}
