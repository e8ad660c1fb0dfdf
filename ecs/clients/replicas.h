/* What a view has last seen of the entities near its clients. Comparing rows with these copies
 * finds each change once, for all clients.
 *
 * 1. Between ticks a bucket that exists holds a shadow of every entity of the view that falls in
 *    it, and some client holds the bucket.
 * 2. During a tick a shadow has its standing before and now. If it is touched, it is listed in the
 *    buckets of both. */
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
    struct bucket *next_alike; /* whose key has the same hash */
    bucket_key key;
    uint64_t stamp; /* for whoever walks over several */
    replica_list touched;
    replica_list members;
    uint32_t holders;
    struct bucket *next_unfilled;
} bucket;

typedef struct standing {
    bucket *bucket; /* null: it is not in the view, or no client is near */
    double point[AXES];
    uint64_t owner;
    uint32_t present;
} standing;

typedef struct replica {
    pawl_entity entity;
    uint32_t changed; /* a bit for each component */
    uint32_t member;  /* its place in its bucket */
    bool is_touched;
    standing now;
    standing before;
    uint8_t values[];
} replica;

typedef struct replica_set {
    const os_table *os;
    const db_schema *schema;
    hub_view *view;
    double cell_size;
    hash_map by_entity;
    hash_map buckets; /* by the hash of their keys */
    bucket *unfilled;
    replica_list touched;
    uint8_t *scratch;
    uint64_t stamp;
} replica_set;

pawl_status replicas_open(replica_set *opened, const pawl_db *db, hub_view *of);
/* Frees every shadow and bucket, held or not. It is the way on after any failure. */
void replicas_clear(replica_set *all);
void replicas_close(replica_set *closed);

/* `point` must be finite. */
bucket_key replicas_cell_of(const replica_set *all, pawl_entity realm, const double *point);

/* A tick's steps, in order. */
pawl_status replicas_hold(replica_set *all, const bucket_key *key, bucket **held);
/* With null, any may have died. */
pawl_status replicas_bury(replica_set *all, pawl_txn *txn, const byte_buffer *deaths);
pawl_status replicas_refresh(replica_set *all, pawl_txn *txn);
void replicas_settle(replica_set *all);
void replicas_let_go(replica_set *all, bucket *held);

#endif
