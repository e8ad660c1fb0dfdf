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

typedef struct delta_writer {
    const hub_view *view;
    const subscription *subscription;
    encoder *out;
    double reach;      /* the square of the radius */
    uint32_t masks[2]; /* of what it does not own, and of what it does */
} delta_writer;

/* Returns a bit for each component that the viewpoint may see of an entity, or 0 if it cannot
 * see the entity. */
static inline uint32_t visible(const delta_writer *writer, const viewpoint *from,
                               const replica_state *seen) {
    double distance = 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const double apart = seen->point[axis] - from->center[axis];
        distance += apart * apart;
    }
    if (!from->is_open || seen->bucket == NULL || distance > writer->reach ||
        (writer->reach > 0 && seen->bucket->key.group != from->realm.id)) {
        return 0;
    }
    return writer->masks[seen->owner == from->owner];
}

/* Appends an item's kind and id, with room for `size` more bytes and for the components in
 * `sent`. Returns that room, or null after a failure. */
static inline uint8_t *begin_item(const delta_writer *writer, pawl_item_kind kind,
                                  const replica *copy, size_t size, uint64_t sent) {
    while (sent != 0) {
        size += writer->view->components[take_bit(&sent)].component->size;
    }
    uint8_t *at = encoder_extend(writer->out, 1 + sizeof copy->entity + size);
    return at != NULL ? put_number(put_number(at, kind, 1), copy->entity.id, 8) : NULL;
}

static inline void put_values(const delta_writer *writer, const replica *copy, uint64_t sent,
                              uint8_t *at) {
    while (sent != 0) {
        const view_component *part = &writer->view->components[take_bit(&sent)];
        bytes_copy(at, copy->values + part->offset, part->component->size);
        at += part->component->size;
    }
}

static inline void encode_delta(const delta_writer *writer, const replica *copy) {
    const uint32_t before = visible(writer, &writer->subscription->before, &copy->before);
    const uint32_t now = visible(writer, &writer->subscription->now, &copy->now);
    const uint32_t present = copy->now.present & now;
    const uint32_t sent = copy->changed & present;
    uint8_t *at = NULL;
    if (now == 0 && before != 0) {
        (void)begin_item(writer, PAWL_ITEM_LEAVE, copy, 0, 0);
    } else if (now != before) {
        if ((at = begin_item(writer, PAWL_ITEM_ENTER, copy, 2 + 4, present)) != NULL) {
            at = put_number(put_number(at, id_archetype(copy->entity), 2), present, 4);
            put_values(writer, copy, present, at);
        }
    } else if (sent != 0 || present != (copy->before.present & now)) {
        if ((at = begin_item(writer, PAWL_ITEM_CHANGE, copy, 4 + 4, sent)) != NULL) {
            put_values(writer, copy, sent, put_number(put_number(at, present, 4), sent, 4));
        }
    }
}

/* Encodes a bucket's touched replicas, or all of them if the viewpoint has moved. Each replica
 * is encoded once: from the bucket that it is in now or, if this walk lacks that bucket, from
 * the one that it has left. */
static void encode_bucket(const delta_writer *writer, const bucket *walked, bool has_moved) {
    for (size_t i = 0; i < walked->touched.count; i++) {
        const bucket *home = walked->touched.items[i]->now.bucket;
        if (home == walked ? !has_moved : home == NULL || home->stamp != walked->stamp) {
            encode_delta(writer, walked->touched.items[i]);
        }
    }
    for (size_t i = 0; has_moved && i < walked->members.count; i++) {
        encode_delta(writer, walked->members.items[i]);
    }
}

static void prefetch_replicas(const replica_list *list) {
    for (size_t i = 0; i < min_u64(list->count, 64); i++) {
        prefetch_bytes(list->items[i], sizeof(replica));
    }
}

static bool has_moved(const subscription *subscribed) {
    const viewpoint *a = &subscribed->before;
    const viewpoint *b = &subscribed->now;
    return a->is_open != b->is_open || a->owner != b->owner || a->realm.id != b->realm.id ||
           a->center[0] != b->center[0] || a->center[1] != b->center[1] ||
           a->center[2] != b->center[2];
}

HOT_PATH void subscription_encode(const subscription *subscribed, replica_set *set,
                                  uint32_t view_number, encoder *out) {
    if (!subscribed->now.is_open && !subscribed->before.is_open) {
        return;
    }
    const size_t start = out->bytes.size;
    encode_number(out, PAWL_ITEM_VIEW | view_number << 8, 3);
    if (!subscribed->now.is_open) {
        encode_number(out, PAWL_ITEM_RESET, 1);
        return;
    }
    const hub_view *view = set->view;
    const delta_writer writer = {
        view,
        subscribed,
        out,
        view->radius * view->radius,
        {(uint32_t)(bit(view->public_count) - 1), (uint32_t)(bit(view->component_count) - 1)}};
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
        encode_bucket(&writer, walked[i], moves);
    }
    if (out->bytes.size == start + 3) {
        out->bytes.size = start;
    }
}
