#include "ecs/clients/subscription.h"

static pawl_status hold_around(subscription *moved, replica_set *set) {
    const uint32_t axis_count = set->view->grouping == GROUP_BY_CELL ? set->schema->axis_count : 0;
    const uint32_t count = axis_count == 0 ? 1 : (axis_count == 2 ? 9 : MAX_BUCKETS_AROUND);
    for (; moved->held_count < count; moved->held_count++) {
        bucket_key key = moved->key;
        for (uint32_t axis = 0, rest = moved->held_count; axis < axis_count; axis++, rest /= 3) {
            key.cell[axis] += (int32_t)(rest % 3) - 1;
        }
        PAWL_TRY(replicas_hold(set, &key, &moved->buckets[moved->held_count]));
    }
    return PAWL_OK;
}

pawl_status subscription_move(subscription *moved, replica_set *set, const viewpoint *to) {
    ASSERT(moved->former_count == 0);
    const hub_view *view = set->view;
    const bool by_cell = to->is_open && view->grouping == GROUP_BY_CELL;
    moved->now = (viewpoint){.is_open = to->is_open};
    if (by_cell) {
        moved->now = *to;
    }
    moved->now.owner = view->component_count > view->public_count ? to->owner : 0;
    moved->now.is_open &= view->public_count > 0 || to->owner != 0;
    const bucket_key key =
        by_cell ? replicas_cell_of(set, to->realm, to->center)
                : (bucket_key){.group = view->grouping == GROUP_BY_OWNER ? to->owner : 0};
    if (moved->now.is_open && moved->held_count > 0 && memcmp(&key, &moved->key, sizeof key) == 0) {
        return PAWL_OK;
    }
    memcpy((void *)&moved->buckets[MAX_BUCKETS_AROUND], (void *)moved->buckets,
           moved->held_count * sizeof(bucket *));
    moved->former_count = moved->held_count;
    moved->held_count = 0;
    moved->key = key;
    return moved->now.is_open ? hold_around(moved, set) : PAWL_OK;
}

void subscription_settle(subscription *settled, replica_set *set) {
    for (; settled->former_count > 0; settled->former_count--) {
        replicas_unhold(set, settled->buckets[MAX_BUCKETS_AROUND + settled->former_count - 1]);
    }
    settled->before = settled->now;
}

/* Whether most of what the client sees now is new to it. */
static bool has_jumped(const subscription *moved, const hub_view *view) {
    if (view->grouping != GROUP_BY_CELL) {
        return moved->former_count > 0;
    }
    double distance = 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const double apart = moved->now.center[axis] - moved->before.center[axis];
        distance += apart * apart;
    }
    return moved->now.realm.id != moved->before.realm.id || distance > view->radius * view->radius;
}

/* The bytes that the contents of the held buckets take in frames. */
static size_t count_contents(const subscription *subscribed, const hub_view *view) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < subscribed->held_count; i++) {
        const replica_list *members = &subscribed->buckets[i]->members;
        for (size_t k = 0; k < members->count; k++) {
            for (uint32_t field = 0; members->items[k] != NULL && field < view->unbounded_count;
                 field++) {
                bytes += EDIT_HEAD_BYTES + replica_contents(view, members->items[k])[field].size;
            }
        }
    }
    return bytes;
}

size_t subscription_plan(subscription *planned, const replica_set *set, size_t small_bytes) {
    enum { ENTER_HEAD_BYTES = 1 + 8 + 2 + 4 };
    planned->needs_reset = false;
    if (!planned->now.is_open) {
        planned->unsent.count = 0;
        return 0;
    }
    const bool is_new = !planned->before.is_open || has_jumped(planned, set->view);
    if (!is_new && planned->unsent.count == 0) {
        return 0;
    }
    size_t bytes = 1;
    for (uint32_t i = 0; i < planned->held_count; i++) {
        bytes += planned->buckets[i]->members.count * (ENTER_HEAD_BYTES + set->view->value_bytes);
    }
    if (set->view->unbounded_count > 0 && bytes <= small_bytes) {
        bytes += count_contents(planned, set->view);
    }
    if (!planned->before.is_open || (is_new && bytes > small_bytes)) {
        planned->needs_reset = planned->before.is_open;
        planned->before.is_open = false;
        planned->unsent = (rank_range){0, set->next_rank};
    }
    return planned->unsent.count > 0 ? bytes : 0;
}

typedef struct delta_writer {
    const hub_view *view;
    const subscription *subscription;
    encoder *out;
    rank_range unsent;
    double reach;             /* the square of the radius */
    uint32_t masks[2];        /* of what it does not own, and of what it does */
    uint32_t unbounded_parts; /* as the view has them */
    const contents_editor *editor;
    bool sends_unsent; /* and no changes */
} delta_writer;

/* Returns a bit for each component that the viewpoint may see of an entity, or 0 if it cannot
 * see the entity. */
static inline uint32_t visible(const delta_writer *writer, const viewpoint *from,
                               const replica_state *seen, uint64_t rank) {
    double distance = 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const double apart = seen->point[axis] - from->center[axis];
        distance += apart * apart;
    }
    if (!from->is_open || seen->bucket == NULL || distance > writer->reach ||
        (writer->reach > 0 && seen->bucket->key.group != from->realm.id) ||
        rank - writer->unsent.first < writer->unsent.count) {
        return 0;
    }
    return writer->masks[seen->owner == from->owner];
}

/* Appends an item's kind and id, with room for `size` more bytes and for the components in
 * `sent`. Returns that room, or null after a failure. */
static inline uint8_t *begin_item(const delta_writer *writer, pawl_item_kind kind,
                                  const replica *copy, size_t size, uint64_t sent) {
    while (sent != 0) {
        size += writer->view->components[take_bit(&sent)].size;
    }
    uint8_t *at = encoder_extend(writer->out, 1 + sizeof copy->entity + size);
    return at != NULL ? put_number(put_number(at, kind, 1), copy->entity.id, 8) : NULL;
}

static inline void put_values(const delta_writer *writer, const replica *copy, uint64_t sent,
                              uint8_t *at) {
    while (sent != 0) {
        const view_component *part = &writer->view->components[take_bit(&sent)];
        bytes_copy(at, copy->values + part->offset, part->size);
        at += part->size;
    }
}

static void charge_contents(encoder *out, size_t bytes) {
    if (bytes <= out->contents_room) {
        out->contents_room -= bytes;
    } else if (out->status == PAWL_OK) {
        out->status = PAWL_LIMIT;
    }
}

/* Appends the edits that follow the values in `sent`. The client has the earlier contents of the
 * components in `known`. */
OUT_OF_LINE static void encode_contents(const delta_writer *writer, const replica *copy,
                                        uint64_t sent, uint32_t known) {
    while (sent != 0) {
        const uint32_t number = take_bit(&sent);
        const view_component *part = &writer->view->components[number];
        const contents_copy *contents =
            &replica_contents(writer->view, copy)[part->first_unbounded];
        for (uint32_t i = 0; i < part->component->unbounded_count; i++) {
            const bool is_known = (known >> number & 1) != 0;
            if (!writer->sends_unsent) {
                charge_contents(writer->out, is_known ? contents[i].edit_bytes : contents[i].size);
            }
            if (is_known) {
                contents_encode_edit(writer->editor, &contents[i], writer->out);
            } else {
                contents_encode_whole(&contents[i], writer->out);
            }
        }
    }
}

static inline void encode_enter(const delta_writer *writer, const replica *copy, uint32_t present) {
    uint8_t *at = begin_item(writer, PAWL_ITEM_ENTER, copy, 2 + 4, present);
    if (at != NULL) {
        at = put_number(put_number(at, id_archetype(copy->entity), 2), present, 4);
        put_values(writer, copy, present, at);
    }
    if ((present & writer->unbounded_parts) != 0) {
        encode_contents(writer, copy, present, 0);
    }
}

static inline void encode_delta(const delta_writer *writer, const replica *copy) {
    const uint32_t before =
        visible(writer, &writer->subscription->before, &copy->before, copy->rank_before);
    const uint32_t now = visible(writer, &writer->subscription->now, &copy->now, copy->rank);
    const uint32_t present = copy->now.present & now;
    const uint32_t sent = copy->changed & present;
    uint8_t *at = NULL;
    if (now == 0 && before != 0) {
        (void)begin_item(writer, PAWL_ITEM_LEAVE, copy, 0, 0);
    } else if (now != before) {
        encode_enter(writer, copy, present);
    } else if (sent != 0 || present != (copy->before.present & now)) {
        if ((at = begin_item(writer, PAWL_ITEM_CHANGE, copy, 4 + 4, sent)) != NULL) {
            put_values(writer, copy, sent, put_number(put_number(at, present, 4), sent, 4));
        }
        if ((sent & writer->unbounded_parts) != 0) {
            encode_contents(writer, copy, sent, copy->before.present);
        }
    }
}

static inline void encode_span(const delta_writer *writer, const replica_list *list, size_t first,
                               size_t end) {
    for (size_t i = first; i < end; i++) {
        if (LIKELY(list->items[i] != NULL)) {
            encode_delta(writer, list->items[i]);
        }
    }
}

/* Encodes a bucket's touched replicas, or all that are not unsent if those are fewer or the
 * viewpoint has moved. Each replica is encoded once: from the bucket that it is in now or, if this
 * walk lacks that bucket, from the one that it has left. */
static void encode_bucket(const delta_writer *writer, const bucket *walked, bool has_moved) {
    for (size_t i = 0; i < walked->left.count; i++) {
        const bucket *home = walked->left.items[i]->now.bucket;
        if (home == NULL || home->stamp != walked->stamp) {
            encode_delta(writer, walked->left.items[i]);
        }
    }
    const rank_range unsent = writer->unsent;
    const size_t count = walked->members.count;
    const size_t first_unsent = unsent.count > 0 ? bucket_seek(walked, unsent.first) : count;
    const size_t end_unsent =
        unsent.count > 0 ? bucket_seek(walked, unsent.first + unsent.count) : count;
    if (has_moved || count - (end_unsent - first_unsent) < walked->touched.count) {
        encode_span(writer, &walked->members, 0, first_unsent);
        encode_span(writer, &walked->members, end_unsent, count);
    } else {
        encode_span(writer, &walked->touched, 0, walked->touched.count);
    }
}

static void prefetch_replicas(const replica_list *list) {
    for (size_t i = 0; i < min_u64(list->count, 64); i++) {
        if (LIKELY(list->items[i] != NULL)) {
            prefetch_bytes(list->items[i], sizeof(replica));
        }
    }
}

static bool has_moved(const subscription *subscribed) {
    const viewpoint *a = &subscribed->before;
    const viewpoint *b = &subscribed->now;
    return a->is_open != b->is_open || a->owner != b->owner || a->realm.id != b->realm.id ||
           a->center[0] != b->center[0] || a->center[1] != b->center[1] ||
           a->center[2] != b->center[2];
}

static inline void encode_deltas(const delta_writer *writer, replica_set *set) {
    const subscription *subscribed = writer->subscription;
    const bool moves = has_moved(subscribed);
    const bucket *walked[2 * MAX_BUCKETS_AROUND];
    uint32_t count = 0;
    set->stamp++;
    for (uint32_t i = 0; i < subscribed->held_count + subscribed->former_count; i++) {
        bucket *next = subscribed->buckets[i < subscribed->held_count
                                               ? i
                                               : MAX_BUCKETS_AROUND + i - subscribed->held_count];
        if (next->stamp != set->stamp) {
            next->stamp = set->stamp;
            walked[count++] = next;
            prefetch_replicas(moves ? &next->members : &next->touched);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        encode_bucket(writer, walked[i], moves);
    }
}

/* Takes the member with the lowest rank from the held buckets, each of which is read from its
 * position on. Returns null at the end of them all. */
static const replica *take_lowest(const subscription *subscribed, size_t *positions) {
    const replica *lowest = NULL;
    uint32_t source = 0;
    for (uint32_t i = 0; i < subscribed->held_count; i++) {
        const replica_list *members = &subscribed->buckets[i]->members;
        while (positions[i] < members->count && members->items[positions[i]] == NULL) {
            positions[i]++;
        }
        const replica *next = positions[i] < members->count ? members->items[positions[i]] : NULL;
        if (next != NULL && (lowest == NULL || next->rank < lowest->rank)) {
            lowest = next;
            source = i;
        }
    }
    positions[source]++;
    return lowest;
}

/* Sends unsent entities until the message has `end` bytes, and returns the ranks that are left. */
static rank_range encode_unsent(delta_writer writer, size_t end) {
    const subscription *subscribed = writer.subscription;
    const uint64_t end_rank = writer.unsent.first + writer.unsent.count;
    size_t positions[MAX_BUCKETS_AROUND] = {0};
    for (uint32_t i = 0; i < subscribed->held_count; i++) {
        positions[i] = bucket_seek(subscribed->buckets[i], writer.unsent.first);
    }
    writer.unsent.count = 0;
    writer.sends_unsent = true;
    for (const replica *next = NULL;
         (next = take_lowest(subscribed, positions)) != NULL && next->rank < end_rank;) {
        const uint32_t seen = visible(&writer, &subscribed->now, &next->now, next->rank);
        if (seen != 0 && writer.out->bytes.size >= end) {
            return (rank_range){next->rank, end_rank - next->rank};
        }
        if (seen != 0) {
            encode_enter(&writer, next, next->now.present & seen);
        }
    }
    return (rank_range){0};
}

/* Appends the order of a view that has one, unless the client knows it. */
static void encode_order(const subscription *subscribed, const replica_set *set, bool has_grown,
                         encoder *out) {
    ASSERT(subscribed->held_count == 1);
    const ranking *first = &subscribed->buckets[0]->first;
    if (first->ids.size > 0 &&
        (has_grown || subscribed->former_count > 0 || first->reordered_in == set->refreshes)) {
        encode_number(out, PAWL_ITEM_ORDER, 1);
        encode_number(out, first->ids.size / sizeof(pawl_entity), 4);
        encode_bytes(out, first->ids.data, first->ids.size);
    }
}

SPECIALISED size_t encode_view(subscription *subscribed, replica_set *set, uint32_t view_number,
                               size_t allowance, encoder *out, bool is_plain) {
    if (!subscribed->now.is_open && !subscribed->before.is_open) {
        return 0;
    }
    const size_t start = out->bytes.size;
    encode_number(out, PAWL_ITEM_VIEW | view_number << 8, 3);
    if (!subscribed->now.is_open || subscribed->needs_reset) {
        encode_number(out, PAWL_ITEM_RESET, 1);
    }
    const hub_view *view = set->view;
    const delta_writer writer = {
        view,
        subscribed,
        out,
        subscribed->unsent,
        view->radius * view->radius,
        {(uint32_t)(bit(view->public_count) - 1), (uint32_t)(bit(view->component_count) - 1)},
        is_plain ? 0 : view->unbounded_parts,
        &set->editor,
        false};
    if (subscribed->now.is_open && subscribed->before.is_open) {
        encode_deltas(&writer, set);
    }
    const size_t deltas_end = out->bytes.size;
    if (subscribed->unsent.count > 0 && allowance > 0) {
        subscribed->unsent = encode_unsent(writer, deltas_end + allowance);
    }
    const size_t spent = out->bytes.size - deltas_end;
    if (!is_plain && view->limit > 0 && subscribed->now.is_open) {
        encode_order(subscribed, set, spent > 0, out);
    }
    if (out->bytes.size == start + 3) {
        out->bytes.size = start;
    }
    return spent;
}

HOT_PATH OUT_OF_LINE static size_t encode_any_view(subscription *subscribed, replica_set *set,
                                                   uint32_t view_number, size_t allowance,
                                                   encoder *out) {
    return encode_view(subscribed, set, view_number, allowance, out, false);
}

HOT_PATH size_t subscription_encode(subscription *subscribed, replica_set *set,
                                    uint32_t view_number, size_t allowance, encoder *out) {
    return set->view->is_plain ? encode_view(subscribed, set, view_number, allowance, out, true)
                               : encode_any_view(subscribed, set, view_number, allowance, out);
}
