/* A frame is applied in two passes. The first checks every item, turns it into a step, and
 * allocates all the memory needed. Its only effects on the views are more room for contents, and
 * empty rows at their ends, which a failure removes again. The second pass carries the steps out,
 * and cannot fail. */
#include "frame.h"

#include "edits.h"
#include "failure.h"

typedef struct step {
    pawl_update update;
    const char *archetype;
    const uint8_t *values; /* in the message, where their edits follow */
    uint32_t present;
    uint32_t sent;
} step;

typedef struct plan {
    pawl_mirror *mirror;
    reader *from;
    mirrored_view *view; /* that the items are for */
    uint32_t view_bit;
    uint32_t reset_views; /* whose entities leave, unless the frame names them */
    uint32_t named_views;
    uint64_t settled;
    size_t row_bytes;              /* of all views, with their contents */
    reader orders[PAWL_MAX_VIEWS]; /* the ids of each view's ORDER */
} plan;

static pawl_status check_room(const plan *work, size_t more_bytes) {
    const pawl_mirror *mirror = work->mirror;
    const size_t listed = mirror->steps.end + mirror->replies.end + mirror->reply_bytes.end;
    return work->row_bytes + listed + more_bytes <= mirror->limit_bytes
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "a frame would take the mirror over its `limit_bytes`");
}

static pawl_status add_step(const plan *work, const step *next) {
    PAWL_TRY(check_room(work, sizeof *next));
    return buffer_add(&work->mirror->steps, next, sizeof *next) ? PAWL_OK : NO_MEMORY();
}

static pawl_status read_values(const plan *work, step *next) {
    const pawl_view_layout *layout = &work->view->layout;
    WELL_FORMED((uint64_t)next->present >> layout->component_count == 0 &&
                    (next->sent & ~next->present) == 0,
                "a frame with a mask out of range");
    size_t size = 0;
    for (uint32_t bits = next->sent; bits != 0; bits &= bits - 1) {
        size += layout->components[__builtin_ctz(bits)]->size;
    }
    next->values = read_bytes(work->from, size);
    WELL_FORMED(!work->from->ran_out, "a frame that is cut short");
    return PAWL_OK;
}

/* Contents that have grown are likely to grow again. */
static pawl_status make_room(plan *work, held_contents *held, size_t size) {
    if (size == 0 || size < held->capacity) {
        return PAWL_OK;
    }
    const size_t capacity = size + 1 + (held->size > 0 ? size / 4 : 0);
    PAWL_TRY(check_room(work, size + 1 - held->capacity));
    work->row_bytes += capacity - held->capacity;
    return rows_resize_contents(&work->view->entities, held, capacity) ? PAWL_OK : NO_MEMORY();
}

/* Checks the edits that follow a step's values, and makes room for them in its row. */
static pawl_status plan_edits(plan *work, const step *next, const row *target, bool may_keep) {
    const mirrored_view *view = work->view;
    held_contents *held = row_contents(&view->entities, target);
    const uint8_t *value = next->values;
    for (uint32_t bits = next->sent; bits != 0; bits &= bits - 1) {
        const int number = __builtin_ctz(bits);
        for (uint32_t i = view->first_unbounded[number]; i < view->first_unbounded[number + 1];
             i++) {
            const uint64_t size = contents_bytes(view->unbounded[i], value);
            PAWL_TRY(edit_check(work->from, view->unbounded[i], may_keep ? held[i].size : 0, size));
            PAWL_TRY(make_room(work, &held[i], size));
        }
        value += view->layout.components[number]->size;
    }
    return PAWL_OK;
}

static pawl_status plan_enter(plan *work, step *next, row **target) {
    const welcome *described = &work->mirror->described;
    const size_t number = read_number(work->from, 2);
    next->archetype = number < described->archetype_bound ? described->archetypes[number] : NULL;
    WELL_FORMED(next->archetype != NULL, "a frame with an unknown archetype");
    next->sent = next->present = (uint32_t)read_number(work->from, 4);
    PAWL_TRY(read_values(work, next));
    if (*target == NULL) {
        rows *entities = &work->view->entities;
        next->update.kind = PAWL_ENTERED;
        PAWL_TRY(check_room(work, entities->row_bytes));
        work->row_bytes += entities->row_bytes;
        *target = rows_add(entities, next->update.entity);
    }
    return *target != NULL ? PAWL_OK : NO_MEMORY();
}

static pawl_status plan_entity(plan *work, uint64_t kind) {
    const pawl_entity entity = {read_number(work->from, 8)};
    WELL_FORMED(work->view != NULL && entity.id != 0, "a frame with an entity out of place");
    step next = {.update = {PAWL_CHANGED, entity, &work->view->layout, 0}};
    row *target = rows_find(&work->view->entities, entity);
    WELL_FORMED(target == NULL || target->last_frame != work->mirror->attempts,
                "a frame that names an entity twice");
    if (kind == PAWL_ITEM_ENTER) {
        PAWL_TRY(plan_enter(work, &next, &target));
    } else {
        WELL_FORMED(target != NULL && (work->reset_views & work->view_bit) == 0,
                    "a frame that changes an entity which is not there");
        next.archetype = target->shown.archetype;
    }
    if (kind == PAWL_ITEM_CHANGE) {
        next.present = (uint32_t)read_number(work->from, 4);
        next.sent = (uint32_t)read_number(work->from, 4);
        WELL_FORMED((next.present & ~target->shown.present & ~next.sent) == 0,
                    "a frame that adds a component without its value");
        PAWL_TRY(read_values(work, &next));
    } else if (kind == PAWL_ITEM_LEAVE) {
        next.update.kind = PAWL_LEFT;
    }
    if ((next.sent & work->view->unbounded_parts) != 0) {
        PAWL_TRY(plan_edits(work, &next, target, kind == PAWL_ITEM_CHANGE));
    }
    target->last_frame = work->mirror->attempts;
    work->named_views |= work->view_bit;
    return add_step(work, &next);
}

size_t reply_bytes_before(const pawl_reply *reply, size_t field_count) {
    size_t bytes = aligned_size(reply->size + 1);
    for (size_t i = 0; i < field_count; i++) {
        const pawl_field *field = reply->type->fields[i];
        bytes += is_unbounded(field) ? aligned_size(contents_bytes(field, reply->bytes) + 1) : 0;
    }
    return bytes;
}

static size_t kept_bytes(const pawl_reply *reply) {
    return reply_bytes_before(reply, reply->type != NULL ? reply->type->field_count : 0);
}

/* Checks a packed struct, and leaves only the struct's bytes in the reply's `size`. */
static pawl_status check_answer(pawl_reply *reply) {
    const pawl_layout *type = reply->type;
    uint64_t size = type->size;
    WELL_FORMED(reply->size >= size, "a frame with an answer of the wrong size");
    for (size_t i = 0; i < type->field_count; i++) {
        size += is_unbounded(type->fields[i]) ? contents_bytes(type->fields[i], reply->bytes) : 0;
    }
    WELL_FORMED(reply->size == size, "a frame with an answer of the wrong size");
    reply->size = type->size;
    return PAWL_OK;
}

/* Copies the contents that follow a checked answer to their places after `kept`, its struct. */
static void unpack_answer(const pawl_reply *reply, uint8_t *kept) {
    const uint8_t *from = (const uint8_t *)reply->bytes + reply->size;
    uint8_t *to = kept + aligned_size(reply->size + 1);
    sanitize_value(reply->type, kept);
    for (size_t i = 0; i < reply->type->field_count; i++) {
        const pawl_field *field = reply->type->fields[i];
        if (is_unbounded(field)) {
            const size_t size = contents_bytes(field, kept);
            sanitize_elements(field, memcpy(to, from, size), size);
            from += size;
            to += aligned_size(size + 1);
        }
    }
}

static pawl_status plan_reply(const plan *work) {
    const pawl_mirror_state *state = &work->mirror->state;
    pawl_reply reply = {0};
    reply.first_sequence = read_number(work->from, 8);
    reply.last_sequence = read_number(work->from, 8);
    const uint64_t kind = read_number(work->from, 1);
    const uint64_t type = read_number(work->from, 2);
    reply.size = read_number(work->from, 4);
    reply.bytes = read_bytes(work->from, reply.size);
    WELL_FORMED(reply.bytes != NULL && kind >= PAWL_REPLY_ANSWER && kind <= PAWL_REPLY_DROPPED &&
                    reply.first_sequence > 0 && reply.first_sequence <= reply.last_sequence &&
                    reply.last_sequence <= work->settled &&
                    (type == 0 ? reply.size <= PAWL_MAX_REPLY_BYTES
                               : kind == PAWL_REPLY_ANSWER && type <= state->answer_count),
                "a frame with a bad reply");
    reply.kind = (pawl_reply_kind)kind;
    if (type > 0) {
        reply.type = state->answers[type - 1];
        PAWL_TRY(check_answer(&reply));
    }
    const size_t size = kept_bytes(&reply);
    PAWL_TRY(check_room(work, sizeof reply + size));
    uint8_t *kept = buffer_room(&work->mirror->reply_bytes, size);
    if (kept == NULL || !buffer_add(&work->mirror->replies, &reply, sizeof reply)) {
        return NO_MEMORY();
    }
    memcpy(memset(kept, 0, size), reply.bytes, reply.size);
    if (reply.type != NULL) {
        unpack_answer(&reply, kept);
    }
    work->mirror->reply_bytes.end += size;
    return PAWL_OK;
}

static pawl_status plan_order(plan *work) {
    WELL_FORMED(work->view != NULL, "a frame with an order out of place");
    reader *order = &work->orders[work->view - work->mirror->described.views];
    const size_t count = read_number(work->from, 4);
    WELL_FORMED(order->at == NULL && count <= PAWL_MAX_VIEW_LIMIT,
                "a frame with a second order, or too long a one");
    order->left = count * sizeof(pawl_entity);
    order->at = read_bytes(work->from, order->left);
    return PAWL_OK;
}

static pawl_status plan_item(plan *work) {
    const uint64_t kind = read_number(work->from, 1);
    switch (kind) {
    case PAWL_ITEM_VIEW: {
        const size_t number = read_number(work->from, 2);
        WELL_FORMED(number < work->mirror->described.view_count, "a frame with an unknown view");
        work->view = &work->mirror->described.views[number];
        work->view_bit = 1U << number;
        return PAWL_OK;
    }
    case PAWL_ITEM_RESET:
        WELL_FORMED(work->view != NULL && (work->named_views & work->view_bit) == 0,
                    "a frame with a reset out of place");
        work->reset_views |= work->view_bit;
        return PAWL_OK;
    case PAWL_ITEM_ENTER:
    case PAWL_ITEM_CHANGE:
    case PAWL_ITEM_LEAVE:
        return plan_entity(work, kind);
    case PAWL_ITEM_REPLY:
        return plan_reply(work);
    case PAWL_ITEM_ORDER:
        return plan_order(work);
    default:
        return FAIL(PAWL_CORRUPT, "the server sent a frame with an unknown item");
    }
}

static pawl_status plan_frame(plan *work) {
    while (work->from->left > 0) {
        PAWL_TRY(plan_item(work));
    }
    WELL_FORMED(!work->from->ran_out, "a frame that is cut short");
    for (size_t number = 0; number < work->mirror->described.view_count; number++) {
        const mirrored_view *view = &work->mirror->described.views[number];
        for (size_t i = 0; (work->reset_views >> number & 1) && i < view->entities.count; i++) {
            const row *old = rows_at(&view->entities, i);
            if (old->last_frame != work->mirror->attempts) {
                const step leave = {.update = {PAWL_LEFT, old->shown.entity, &view->layout, 0}};
                PAWL_TRY(add_step(work, &leave));
            }
        }
    }
    return PAWL_OK;
}

/* Applies the edits of a step whose values are in its row, and empties the contents of the
 * components that are absent. Memory that lies mostly unused goes back. */
static void carry_out_edits(step *next, row *target, const uint8_t *edits) {
    mirrored_view *view = (mirrored_view *)next->update.view;
    held_contents *held = row_contents(&view->entities, target);
    reader from = {edits, PAWL_MAX_MESSAGE_BYTES, false};
    for (uint32_t bits = view->unbounded_parts & (next->sent | ~next->present); bits != 0;
         bits &= bits - 1) {
        const int number = __builtin_ctz(bits);
        const uint8_t *value = (uint8_t *)target + view->offsets[number];
        for (uint32_t i = view->first_unbounded[number]; i < view->first_unbounded[number + 1];
             i++) {
            const pawl_field *field = view->unbounded[i];
            if ((next->sent >> number & 1) == 0) {
                held[i].size = 0;
            } else if (edit_apply(&from, field, contents_bytes(field, value), &held[i])) {
                next->update.components |= 1U << number;
            }
            if (held[i].size < held[i].capacity / 2) {
                (void)rows_resize_contents(&view->entities, &held[i],
                                           held[i].size > 0 ? held[i].size + 1 : 0);
            }
        }
    }
}

static void carry_out(step *next) {
    mirrored_view *view = (mirrored_view *)next->update.view;
    row *target = rows_find(&view->entities, next->update.entity);
    next->update.components = target->shown.present ^ next->present;
    if (next->update.kind == PAWL_LEFT) {
        rows_remove(&view->entities, next->update.entity);
        return;
    }
    target->shown =
        (pawl_mirrored){next->update.entity, &view->layout, next->archetype, next->present};
    const uint8_t *sent = next->values;
    for (uint32_t bits = next->sent; bits != 0; bits &= bits - 1) {
        const int number = __builtin_ctz(bits);
        const pawl_layout *layout = view->layout.components[number];
        uint8_t *value = (uint8_t *)target + view->offsets[number];
        if (memcmp(value, sent, layout->size) != 0) {
            next->update.components |= 1U << number;
            sanitize_value(layout, memcpy(value, sent, layout->size));
        }
        sent += layout->size;
    }
    if (view->unbounded_parts != 0) {
        carry_out_edits(next, target, sent);
    }
}

static void carry_out_all(pawl_mirror *mirror) {
    step *steps = (step *)mirror->steps.bytes;
    size_t kept = 0;
    for (size_t i = 0; i < mirror->steps.end / sizeof *steps; i++) {
        carry_out(&steps[i]);
        if (steps[i].update.kind != PAWL_CHANGED || steps[i].update.components != 0) {
            steps[kept++] = steps[i];
        }
    }
    mirror->steps.end = kept * sizeof *steps;

    pawl_reply *replies = (pawl_reply *)mirror->replies.bytes;
    for (size_t i = 0, at = 0; i < mirror->replies.end / sizeof *replies; i++) {
        replies[i].bytes = mirror->reply_bytes.bytes + at;
        at += kept_bytes(&replies[i]);
    }
}

static pawl_status read_head(reader *from, pawl_mirror_state *state) {
    const uint64_t tick = read_number(from, 8);
    state->time_ns = (int64_t)read_number(from, 8);
    const uint64_t settled = read_number(from, 8);
    state->entity.id = read_number(from, 8);
    const uint64_t flags = read_number(from, 1);
    WELL_FORMED(!from->ran_out && flags <= (PAWL_FRAME_RESYNC | PAWL_FRAME_PARTIAL),
                "a frame with a bad header");
    WELL_FORMED((state->frames == 0 || tick > state->tick) && settled >= state->settled,
                "a frame out of order");
    state->frames++;
    state->tick = tick;
    state->settled = settled;
    state->is_resync = (flags & PAWL_FRAME_RESYNC) != 0;
    state->is_partial = (flags & PAWL_FRAME_PARTIAL) != 0;
    state->resyncs += state->is_resync;
    return PAWL_OK;
}

pawl_status frame_apply(pawl_mirror *mirror, reader *from) {
    pawl_mirror_state state = mirror->state;
    PAWL_TRY(read_head(from, &state));
    plan work = {mirror, from, .reset_views = state.is_resync ? UINT32_MAX : 0,
                 .settled = state.settled};
    const size_t view_count = mirror->described.view_count;
    size_t old_counts[PAWL_MAX_VIEWS];
    for (size_t i = 0; i < view_count; i++) {
        old_counts[i] = mirror->described.views[i].entities.count;
        work.row_bytes += mirror->described.views[i].entities.memory.end +
                          mirror->described.views[i].entities.contents_bytes;
    }
    mirror->attempts++;
    const pawl_status status = plan_frame(&work);
    if (status == PAWL_OK) {
        carry_out_all(mirror);
        for (size_t i = 0; i < view_count; i++) {
            rows_arrange(&mirror->described.views[i].entities, work.orders[i]);
        }
        mirror->state = state;
        return PAWL_OK;
    }
    for (size_t i = 0; i < view_count; i++) {
        rows *entities = &mirror->described.views[i].entities;
        while (entities->count > old_counts[i]) {
            rows_remove(entities, rows_at(entities, entities->count - 1)->shown.entity);
        }
    }
    frame_clear_lists(mirror);
    return status;
}

void frame_clear_lists(pawl_mirror *mirror) {
    mirror->steps.end = mirror->replies.end = mirror->reply_bytes.end = 0;
}

const pawl_update *pawl_mirror_update(const pawl_mirror *mirror, size_t index) {
    return mirror != NULL && index < mirror->steps.end / sizeof(step)
               ? &((const step *)mirror->steps.bytes)[index].update
               : NULL;
}

const pawl_reply *pawl_mirror_reply(const pawl_mirror *mirror, size_t index) {
    return mirror != NULL && index < mirror->replies.end / sizeof(pawl_reply)
               ? (const pawl_reply *)mirror->replies.bytes + index
               : NULL;
}
