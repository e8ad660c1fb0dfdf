#include "ecs/clients/subscription.h"

static pawl_status hold_around(subscription *moved, replica_set *all) {
    const uint32_t axis_count = all->view->grouping == GROUP_BY_CELL ? all->schema->axis_count : 0;
    const uint32_t count = axis_count == 0 ? 1 : (axis_count == 2 ? 9 : MAX_BUCKETS_AROUND);
    for (; moved->held_count < count; moved->held_count++) {
        bucket_key key = moved->key;
        for (uint32_t axis = 0, rest = moved->held_count; axis < axis_count; axis++, rest /= 3) {
            key.cell[axis] += (int32_t)(rest % 3) - 1;
        }
        PAWL_TRY(replicas_hold(all, &key, &moved->buckets[moved->held_count]));
    }
    return PAWL_OK;
}

pawl_status subscription_move(subscription *moved, replica_set *all, const viewpoint *to) {
    const hub_view *in = all->view;
    const bool by_cell = to->is_open && in->grouping == GROUP_BY_CELL;
    moved->now = (viewpoint){.is_open = to->is_open};
    if (by_cell) {
        moved->now = *to;
    }
    moved->now.owner = in->component_count > in->public_count ? to->owner : 0;
    moved->now.is_open &= in->public_count > 0 || to->owner != 0;
    const bucket_key key =
        by_cell ? replicas_cell_of(all, to->realm, to->center)
                : (bucket_key){.group = in->grouping == GROUP_BY_OWNER ? to->owner : 0};
    if (moved->now.is_open && moved->held_count > 0 && memcmp(&key, &moved->key, sizeof key) == 0) {
        return PAWL_OK;
    }
    memcpy((void *)&moved->buckets[MAX_BUCKETS_AROUND], (void *)moved->buckets,
           moved->held_count * sizeof(bucket *));
    moved->former_count = moved->held_count;
    moved->held_count = 0;
    moved->key = key;
    return moved->now.is_open ? hold_around(moved, all) : PAWL_OK;
}

void subscription_settle(subscription *settled, replica_set *all) {
    for (; settled->former_count > 0; settled->former_count--) {
        replicas_let_go(all, settled->buckets[MAX_BUCKETS_AROUND + settled->former_count - 1]);
    }
    settled->before = settled->now;
}

typedef struct telling {
    const hub_view *view;
    const subscription *subscription;
    encoder *out;
    double reach;      /* the square of the radius */
    uint32_t masks[2]; /* of what it does not own, and of what it does */
} telling;

/* The components that may be seen of it; none if it is not in sight. */
static inline uint32_t visible(const telling *told, const viewpoint *from, const standing *seen) {
    double distance = 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const double apart = seen->point[axis] - from->center[axis];
        distance += apart * apart;
    }
    if (!from->is_open || seen->bucket == NULL || distance > told->reach ||
        (told->reach > 0 && seen->bucket->key.group != from->realm.id)) {
        return 0;
    }
    return told->masks[seen->owner == from->owner];
}

/* Returns where the values go, after an item's kind and id and `size` more bytes. */
static inline uint8_t *begin_item(const telling *told, pawl_item_kind kind, const replica *of,
                                  size_t size, uint64_t sent) {
    while (sent != 0) {
        size += told->view->components[take_bit(&sent)].component->size;
    }
    uint8_t *at = encoder_extend(told->out, 1 + sizeof of->entity + size);
    return at != NULL ? put_number(put_number(at, kind, 1), of->entity.id, 8) : NULL;
}

static inline void put_values(const telling *told, const replica *of, uint64_t sent, uint8_t *at) {
    while (sent != 0) {
        const published *part = &told->view->components[take_bit(&sent)];
        bytes_copy(at, of->values + part->offset, part->component->size);
        at += part->component->size;
    }
}

static inline void tell(const telling *told, const replica *of) {
    const uint32_t before = visible(told, &told->subscription->before, &of->before);
    const uint32_t now = visible(told, &told->subscription->now, &of->now);
    const uint32_t present = of->now.present & now;
    const uint32_t sent = of->changed & present;
    uint8_t *at = NULL;
    if (now == 0 && before != 0) {
        (void)begin_item(told, PAWL_ITEM_LEAVE, of, 0, 0);
    } else if (now != before) {
        if ((at = begin_item(told, PAWL_ITEM_ENTER, of, 2 + 4, present)) != NULL) {
            at = put_number(put_number(at, id_archetype(of->entity), 2), present, 4);
            put_values(told, of, present, at);
        }
    } else if (sent != 0 || present != (of->before.present & now)) {
        if ((at = begin_item(told, PAWL_ITEM_CHANGE, of, 4 + 4, sent)) != NULL) {
            put_values(told, of, sent, put_number(put_number(at, present, 4), sent, 4));
        }
    }
}

/* A shadow is told from the bucket that it is in now, or, if that is not among the stamped ones,
 * from the one that it has left. */
static void tell_bucket(const telling *told, const bucket *in, bool has_moved) {
    for (size_t i = 0; i < in->touched.count; i++) {
        const bucket *home = in->touched.items[i]->now.bucket;
        if (home == in ? !has_moved : home == NULL || home->stamp != in->stamp) {
            tell(told, in->touched.items[i]);
        }
    }
    for (size_t i = 0; has_moved && i < in->members.count; i++) {
        tell(told, in->members.items[i]);
    }
}

static void fetch_shadows(const replica_list *list) {
    for (size_t i = 0; i < min_u64(list->count, 64); i++) {
        prefetch_bytes(list->items[i], sizeof(replica));
    }
}

static bool has_moved(const subscription *of) {
    const viewpoint *a = &of->before;
    const viewpoint *b = &of->now;
    return a->is_open != b->is_open || a->owner != b->owner || a->realm.id != b->realm.id ||
           a->center[0] != b->center[0] || a->center[1] != b->center[1] ||
           a->center[2] != b->center[2];
}

HOT_PATH void subscription_encode(const subscription *of, replica_set *all, uint32_t view_number,
                                  encoder *out) {
    if (!of->now.is_open && !of->before.is_open) {
        return;
    }
    const size_t start = out->bytes.size;
    encode_number(out, PAWL_ITEM_VIEW | view_number << 8, 3);
    if (!of->now.is_open) {
        encode_number(out, PAWL_ITEM_RESET, 1);
        return;
    }
    const hub_view *in = all->view;
    const telling told = {
        in,
        of,
        out,
        in->radius * in->radius,
        {(uint32_t)(bit(in->public_count) - 1), (uint32_t)(bit(in->component_count) - 1)}};
    const bool moves = has_moved(of);
    const bucket *walked[2 * MAX_BUCKETS_AROUND];
    uint32_t count = 0;
    all->stamp++;
    for (uint32_t i = 0; i < of->held_count + of->former_count; i++) {
        bucket *next =
            of->buckets[i < of->held_count ? i : MAX_BUCKETS_AROUND + i - of->held_count];
        if (next->stamp != all->stamp) {
            next->stamp = all->stamp;
            walked[count++] = next;
            fetch_shadows(moves ? &next->members : &next->touched);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        tell_bucket(&told, walked[i], moves);
    }
    if (out->bytes.size == start + 3) {
        out->bytes.size = start;
    }
}
