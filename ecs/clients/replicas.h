/* Replicas are a view's copies of the entities near its clients. Comparing rows with them finds
 * each change once, for all clients. They are sorted into buckets by cell, by owner, or all into
 * one. Only the stepping thread uses them.
 *
 * 1. Between ticks, every bucket is held by some client or is listed in `idle`, and has a replica
 *    of every entity of the view that falls in it.
 * 2. Between ticks, each replica is in `by_entity` and at position `member` of one bucket. None is
 *    touched, and its states `before` and `now` both name that bucket.
 * 3. A tick touches a replica at most once. The replica is then in the `touched` lists of the set
 *    and of its bucket, and in `left` of the bucket that it has left.
 * 4. A replica gets the set's next rank whenever it enters a bucket, so the ranks of a bucket's
 *    members ascend. A member that leaves becomes a null, until `holes` is large enough to close.
 * 5. In a view with an order, only the entities of a bucket's ranking count as falling in it.
 *
 * replicas.c keeps the buckets, and refresh.c reads the world into them. */
#ifndef PAWL_ECS_CLIENTS_REPLICAS_H
#define PAWL_ECS_CLIENTS_REPLICAS_H

#include "ecs/clients/contents.h"
#include "ecs/clients/owners.h"
#include "ecs/clients/ranking.h"

enum { MAX_BUCKETS_AROUND = 27 };

typedef struct bucket_key {
    uint64_t group; /* the realm, or the owner */
    int32_t cell[AXES];
    int32_t padding;
} bucket_key;

typedef struct replica_list {
    struct replica **items;
    size_t count;
    size_t capacity;
} replica_list;

typedef struct bucket {
    struct bucket *next_in_chain; /* whose key has the same hash */
    bucket_key key;
    uint64_t stamp; /* equals the set's once the current walk has reached this bucket */
    replica_list touched;
    replica_list left;
    replica_list members;
    uint32_t holders;
    uint32_t holes; /* the nulls among `members` */
    struct bucket *next_unfilled;
    struct bucket *next_idle;
    uint32_t idle_ticks; /* how much longer it is kept without a holder; 0: it is not in `idle` */
    bool is_unfilled;
    bool is_reranked; /* its ranking may have changed in this refresh */
    struct bucket *next_reranked;
    ranking first;
} bucket;

typedef struct replica_state {
    bucket *bucket; /* null: it is not in the view, or no client is near */
    double point[AXES];
    uint64_t owner;
    uint32_t present; /* a bit for each component that the entity has enabled */
    bool is_touched;  /* only ever set in a replica's `now` */
} replica_state;

typedef struct replica {
    pawl_entity entity;
    uint32_t changed; /* a bit for each component */
    uint32_t member;  /* its position in its bucket's `members` */
    uint64_t rank;
    uint64_t rank_before;
    replica_state now;
    replica_state before;
    uint8_t values[]; /* then a contents_copy for each unbounded field of the view */
} replica;

typedef struct replica_set {
    const os_table *os;
    const db_schema *schema;
    hub_view *view;
    double cell_size;
    hash_map by_entity;
    hash_map buckets; /* by the hash of their keys */
    bucket *unfilled; /* the buckets that the next refresh must search the world for */
    bucket *idle;     /* large buckets that have lost their last holder */
    uint64_t next_rank;
    replica_list touched;
    uint8_t *scratch;
    uint64_t stamp;

    contents_editor editor;
    uint64_t refreshes;
    /* The rest is empty outside a refresh. */
    bucket *reranked;
    entity_set reached; /* by following links backwards */
    entity_set waiting; /* those to observe once the rankings are complete */
} replica_set;

static inline replica *replicas_find(const replica_set *set, pawl_entity entity) {
    return hash_map_get_pointer(&set->by_entity, entity.id);
}

/* A replica's copies of the view's `unbounded` fields. Those of an absent component are empty. */
static inline contents_copy *replica_contents(const hub_view *view, const replica *of) {
    return (contents_copy *)(of->values + round_up(view->value_bytes, _Alignof(contents_copy)));
}

/* Prepares an empty set for a view. The caller closes it after a failure too. */
pawl_status replicas_open(replica_set *opened, const pawl_db *db, hub_view *view);

/* Frees every replica and bucket, held or not. After any failure, call this before using
 * the set again. */
void replicas_clear(replica_set *set);
void replicas_close(replica_set *closed);

/* Returns the key of the bucket that a point falls in. The point must be finite. */
bucket_key replicas_cell_of(const replica_set *set, pawl_entity realm, const double *point);

/* Finds or creates a bucket, and adds a holder. A tick calls this and the next three in their
 * order. */
pawl_status replicas_hold(replica_set *set, const bucket_key *key, bucket **held);

/* Takes the entities in `deaths` out of their buckets, compares the changed rows with their
 * replicas, and fills the new buckets. `deaths` is null if they are not all known. */
pawl_status replicas_refresh(replica_set *set, pawl_txn *txn, const byte_buffer *deaths);

/* Once the frames are encoded: makes each `now` the new `before`, and frees the replicas that
 * are in no bucket. */
void replicas_settle(replica_set *set);

/* Removes a holder. With the last one, the bucket and its replicas are freed. A large bucket is
 * kept for a while, so that a client who comes and goes cannot have it filled again and again. */
void replicas_unhold(replica_set *set, bucket *held);

/* Returns the position of a bucket's first member that has at least this rank, or else the count.
 */
size_t bucket_seek(const bucket *searched, uint64_t rank);

/* ---- For refresh.c ---- */

/* Returns a bucket that is held or idle, or null. */
bucket *replicas_find_bucket(const replica_set *set, const bucket_key *key);

/* Lists a bucket in `unfilled`, unless it is there. */
void replicas_ask_to_fill(replica_set *set, bucket *lacking);

/* Returns a new replica that is in no bucket, or null when memory runs out. */
replica *replicas_add(replica_set *set, pawl_entity entity);

/* Gives a replica its new state, and moves it to that state's bucket. */
pawl_status replicas_touch(replica_set *set, replica *touched, const replica_state *now);

/* The bounds of a cell, a little wider than it is. */
void replicas_aim_at_cell(const replica_set *set, const bucket_key *key, query_area *area);

/* Asserts the invariants above between ticks, without reading the world. `holds` is how many
 * buckets the view's subscriptions hold in all. */
void replicas_check_invariants(const replica_set *set, size_t holds);

#endif
