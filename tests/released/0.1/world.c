/* A schema, transactions and durability, as release 0.1 has them. Frozen: see ../README.md. */
#include "check.h"

#include <stdatomic.h>

typedef struct Wallet {
    int64_t gold;
    char name[24];
} Wallet;
typedef struct Item {
    pawl_entity owner;
    struct {
        uint8_t red, green;
    } dye[4];
} Item;
typedef struct Mana {
    int32_t points;
} Mana;
typedef struct Glow {
    float light;
} Glow;

static const pawl_field wallet_fields[] = {PAWL_FIELD(Wallet, gold),
                                           PAWL_FIELD_WITH(Wallet, name, PAWL_UNIQUE)};
static const pawl_field item_fields[] = {PAWL_FIELD_WITH(Item, owner, PAWL_CASCADE),
                                         PAWL_BYTES_FIELD(Item, dye)};
static const pawl_field mana_fields[] = {{"points", PAWL_I32, 0, sizeof(int32_t), 0}};
static const pawl_field glow_fields[] = {PAWL_FIELD(Glow, light)};
static const pawl_component components[] = {
    PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet_fields),
    PAWL_COMPONENT(Item, PAWL_VERSIONED, item_fields),
    {"Mana", mana_fields, 1, sizeof(Mana), PAWL_SINGLE_VERSION},
    PAWL_COMPONENT(Glow, PAWL_TRANSIENT, glow_fields)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Player", "Wallet, Mana, Glow"),
                                            {"Loot", "Item"}};

static pawl_db *db;
static pawl_entity players[2];
static atomic_int blocks;

static void *allocate(void *user, size_t size, size_t alignment) {
    void *memory = NULL;
    CHECK(posix_memalign(&memory, alignment < sizeof(void *) ? sizeof(void *) : alignment, size) ==
          0);
    atomic_fetch_add((atomic_int *)user, 1);
    return memory;
}

static void release(void *user, void *memory) {
    atomic_fetch_sub((atomic_int *)user, memory != NULL);
    free(memory);
}

static const pawl_options options = {PAWL_SCHEMA(components, archetypes),
                                     .schema_version = 3,
                                     .log_backend = PAWL_LOG_PWRITE,
                                     .log_segment_bytes = 1 << 20,
                                     .user = &blocks,
                                     .allocate = allocate,
                                     .release = release};

static pawl_txn *begin(pawl_db *in) {
    pawl_txn *txn = NULL;
    OK(pawl_txn_begin(in, NULL, &txn));
    return txn;
}

static int64_t gold_of(pawl_db *in, pawl_entity player) {
    pawl_txn *txn = begin(in);
    Wallet wallet;
    OK(PAWL_READ(txn, player, Wallet, &wallet));
    OK(pawl_txn_rollback(txn));
    return wallet.gold;
}

static pawl_status earn(pawl_txn *txn, void *player) {
    Wallet wallet;
    PAWL_TRY(pawl_txn_read(txn, *(pawl_entity *)player, "Wallet", &wallet, sizeof wallet));
    wallet.gold++;
    return pawl_txn_write(txn, *(pawl_entity *)player, "Wallet", &wallet, sizeof wallet);
}

static void create(void) {
    pawl_db *second = NULL;
    pawl_recovery found;
    CHECK(pawl_db_open("world", NULL, &db) == PAWL_NOT_FOUND);
    OK(pawl_db_open("world", &options, &db));
    CHECK(pawl_db_open("world", &options, &second) == PAWL_LOCKED);
    OK(pawl_db_recovery(db, &found));
    CHECK(found.created && found.clean && found.tsn.number == 0 && blocks > 0);

    const Wallet wallets[] = {{10, "Ash"}, {20, "Birch"}};
    const Mana manas[] = {{1}, {2}};
    const pawl_initial values[] = {{"Wallet", wallets, sizeof(Wallet)},
                                   PAWL_INITIAL(Mana, &manas[0])};
    pawl_txn *txn = begin(db);
    OK(pawl_txn_spawn(txn, "Player", values, PAWL_COUNT(values), 2, players));
    OK(pawl_txn_commit(txn, NULL));
    CHECK(players[0].id != 0 && gold_of(db, players[0]) == 10 && gold_of(db, players[1]) == 20);
}

static void enable_and_destroy(void) {
    pawl_txn *txn = begin(db);
    Glow glow = {0};
    Mana mana;
    CHECK(PAWL_READ(txn, players[0], Glow, &glow) == PAWL_DISABLED);
    OK(pawl_txn_enable(txn, players[0], "Glow"));
    OK(pawl_txn_disable(txn, players[1], "Mana"));
    CHECK(PAWL_READ(txn, players[1], Mana, &mana) == PAWL_DISABLED);
    CHECK(pawl_txn_read(txn, players[0], "Mana", &mana, 1) == PAWL_INVALID);

    pawl_entity guest = {0};
    pawl_entity sword = {0};
    const char *archetype = NULL;
    OK(PAWL_SPAWN(txn, "Player", &guest, PAWL_INITIAL(Wallet, &(Wallet){0, "Cedar"})));
    OK(PAWL_SPAWN(txn, "Loot", &sword, PAWL_INITIAL(Item, &(Item){.owner = guest})));
    OK(pawl_txn_commit(txn, NULL));

    txn = begin(db);
    OK(pawl_txn_archetype(txn, sword, &archetype));
    CHECK(same(archetype, "Loot"));
    OK(pawl_txn_destroy(txn, guest));
    OK(pawl_txn_archetype(txn, sword, &archetype));
    CHECK(archetype == NULL);
    OK(pawl_txn_commit(txn, NULL));
}

static void collide(void) {
    pawl_txn_body *body = earn;
    pawl_txn *txn = begin(db);
    OK(PAWL_WRITE(txn, players[1], Wallet, &(Wallet){0, "Ash"}));
    CHECK(pawl_txn_commit(txn, NULL) == PAWL_DUPLICATE);

    txn = begin(db);
    OK(pawl_txn_guard(txn, players[0]));
    OK(earn(txn, &players[1]));
    OK(pawl_txn_retry(db, NULL, 0, body, &players[0], NULL));
    CHECK(pawl_txn_commit(txn, NULL) == PAWL_CONFLICT);
    CHECK(gold_of(db, players[0]) == 11 && gold_of(db, players[1]) == 20);
}

static void become_durable(void) {
    pawl_db *reader = NULL;
    pawl_tsn tsn = {0};
    int fd = -1;
    OK(pawl_db_open("world", &(pawl_options){.read_only = true}, &reader));
    OK(pawl_db_durable_fd(db, &fd));
    OK(pawl_txn_retry(db, &(pawl_txn_options){PAWL_GROUP}, 1, earn, &players[0], &tsn));
    OK(pawl_db_wait_tsn(db, tsn, PAWL_FOREVER));
    CHECK(becomes_readable(fd));
    OK(pawl_txn_retry(db, &(pawl_txn_options){PAWL_DEFERRED}, 1, earn, &players[0], &tsn));
    OK(pawl_db_flush(db));
    OK(pawl_db_wait_tsn(db, tsn, 0));
    CHECK(gold_of(reader, players[0]) == 11);
    OK(pawl_db_refresh(&reader));
    CHECK(gold_of(reader, players[0]) == 13);
    OK(pawl_db_close(reader));

    /* Writes in place outlast a rollback, and the fence saves those that are not Transient. */
    pawl_txn *txn = NULL;
    OK(pawl_txn_begin(db, &(pawl_txn_options){PAWL_IMMEDIATE, PAWL_TICK_FENCE, false}, &txn));
    OK(PAWL_WRITE(txn, players[0], Mana, &(Mana){7}));
    OK(PAWL_WRITE(txn, players[0], Glow, &(Glow){1}));
    OK(pawl_txn_rollback(txn));
    OK(pawl_db_fence(db, 1000));
    OK(pawl_db_wait_ticks(db, 1, PATIENCE_MS));
    OK(pawl_db_checkpoint(db));
}

static void measure(void) {
    static char metrics[PAWL_METRICS_BYTES];
    pawl_db_stats stats;
    OK(pawl_db_get_stats(db, &stats));
    CHECK(stats.tsn.number >= 6 && stats.durable_tsn.number == stats.tsn.number);
    CHECK(stats.oldest_snapshot.number == stats.tsn.number && stats.open_transactions == 0);
    CHECK(stats.ticks == 1 && stats.durable_ticks == 1 && stats.game_time_ns == 1000);
    CHECK(stats.entities == 2 && stats.commits >= 6 && stats.conflicts == 1);
    CHECK(stats.log_bytes > 0 && stats.log_syncs > 0 && stats.checkpoints > 0);
    CHECK(stats.expired_snapshots == 0 && stats.pages_read == 0 && stats.pages_dropped == 0);
    CHECK(stats.log_file_bytes > 0 && stats.store_file_bytes > stats.store_held_bytes);
    CHECK(stats.page_bytes > 0 && stats.entity_bytes > 0 && stats.index_bytes > 0);
    CHECK(stats.durable_lag_ns >= 0 && stats.log_backend == PAWL_LOG_PWRITE);
    /* These depend on the file system, or on how the engine arranges its memory. */
    printf("direct I/O: %d; rows moved: %.0f; bytes in versions and buffers: %.0f\n",
           stats.direct_io, (double)stats.rows_moved,
           (double)(stats.version_bytes + stats.buffer_bytes));
    CHECK(pawl_db_metrics(db, metrics, 8) == PAWL_LIMIT);
    OK(pawl_db_metrics(db, metrics, sizeof metrics));
    CHECK(strstr(metrics, "# TYPE pawl_") != NULL);
}

static void reopen(void) {
    uint64_t before = 0;
    uint64_t after = 1;
    pawl_recovery found;
    OK(pawl_db_hash(db, &before));
    OK(pawl_db_close(db));
    CHECK(blocks == 0);
    OK(pawl_db_open("world", &options, &db));
    OK(pawl_db_hash(db, &after));
    OK(pawl_db_recovery(db, &found));
    CHECK(after == before && !found.created && found.clean && !found.migrated);
    CHECK(found.entities == 2 && found.ticks_fenced == 1 && found.ticks_begun == 1);
    CHECK(found.replayed_bytes < 1048576 && found.discarded_bytes == 0);
    CHECK(found.commands_applied == 0 && found.format >= 1 && found.schema_version == 3);

    Mana mana;
    Glow glow;
    pawl_txn *txn = begin(db);
    OK(PAWL_READ(txn, players[0], Mana, &mana));
    OK(PAWL_READ(txn, players[0], Glow, &glow));
    CHECK(mana.points == 7 && glow.light == 0);
    CHECK(pawl_db_close(db) == PAWL_MISUSE);
    OK(pawl_txn_rollback(txn));
    OK(pawl_db_close(db));
}

int main(void) {
    enter_scratch();
    create();
    enable_and_destroy();
    collide();
    become_durable();
    measure();
    reopen();
}
