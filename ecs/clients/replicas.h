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
 */
#ifndef PAWL_ECS_CLIENTS_REPLICAS_H
#define PAWL_ECS_CLIENTS_REPLICAS_H

#include "ecs/clients/view.h"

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
    uint8_t values[];
} replica;

typedef struct replica_set {
    const os_table *os;
    const db_schema *schema;
    hub_view *view;
    double cell_size;
    hash_map by_entity;
    hash_map buckets; /* by the hash of their keys */
    bucket *unfilled; /* the new buckets, which the next refresh fills */
    bucket *idle;     /* large buckets that have lost their last holder */
    uint64_t next_rank;
    replica_list touched;
    uint8_t *scratch;
    uint64_t stamp;
} replica_set;

/* Prepares an empty set for a view. The caller closes it after a failure too. */
pawl_status replicas_open(replica_set *opened, const pawl_db *db, hub_view *view);

/* Frees every replica and bucket, held or not. After any failure, call this before using
 * the set again. */
void replicas_clear(replica_set *set);
void replicas_close(replica_set *closed);

/* Returns the key of the bucket that a point falls in. The point must be finite. */
bucket_key replicas_cell_of(const replica_set *set, pawl_entity realm, const double *point);

/* Finds or creates a bucket, and adds a holder. A tick calls this and the next four
 * in their order. */
pawl_status replicas_hold(replica_set *set, const bucket_key *key, bucket **held);

/* Takes the entities in `deaths` out of their buckets. If `deaths` is null, it looks up every
 * replica's entity instead. */
pawl_status replicas_note_deaths(replica_set *set, pawl_txn *txn, const byte_buffer *deaths);

/* Compares the changed rows with their replicas, and fills the new buckets. */
pawl_status replicas_refresh(replica_set *set, pawl_txn *txn);

/* Once the frames are encoded: makes each `now` the new `before`, and frees the replicas that
 * are in no bucket. */
void replicas_settle(replica_set *set);

/* Removes a holder. With the last one, the bucket and its replicas are freed. A large bucket is
 * kept for a while, so that a client who comes and goes cannot have it filled again and again. */
void replicas_unhold(replica_set *set, bucket *held);

/* Returns the position of a bucket's first member that has at least this rank, or else the count.
 */
size_t bucket_seek(const bucket *searched, uint64_t rank);

/* Asserts the invariants above between ticks, without reading the world. `holds` is how many
 * buckets the view's subscriptions hold in all. */
void replicas_check_invariants(const replica_set *set, size_t holds);

#endif
