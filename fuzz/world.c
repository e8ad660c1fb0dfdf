#include "fuzz/world.h"

#include "fuzz/extras.h"
#include "recovery/open/testing.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static const pawl_field item_fields[] = {PAWL_FIELD_WITH(Item, owner, PAWL_CASCADE),
                                         PAWL_FIELD_WITH(Item, weight, PAWL_INDEXED),
                                         PAWL_FIELD(Item, kind), PAWL_FIELD(Item, bound)};
static const pawl_field position_fields[] = {PAWL_FIELD_WITH(Position, x, PAWL_INDEXED),
                                             PAWL_FIELD(Position, cell)};
static const pawl_field scratch_fields[] = {PAWL_FIELD_WITH(Scratch, mark, PAWL_INDEXED)};
static const pawl_field stock_fields[] = {
    PAWL_FIELD(Stock, count), PAWL_FIELD_WITH(Stock, label, PAWL_INDEXED), PAWL_FIELD(Stock, zone)};
static const pawl_field timer_fields[] = {PAWL_FIELD_WITH(Timer, expiry, PAWL_INDEXED),
                                          PAWL_FIELD(Timer, period)};
static const pawl_field wallet_fields[] = {PAWL_FIELD(Wallet, gold),
                                           PAWL_FIELD_WITH(Wallet, name, PAWL_UNIQUE)};

const pawl_component world_components[COMPONENT_COUNT] = {
    PAWL_COMPONENT(Item, PAWL_VERSIONED, item_fields),
    PAWL_COMPONENT(Position, PAWL_SINGLE_VERSION, position_fields),
    PAWL_COMPONENT(Scratch, PAWL_TRANSIENT, scratch_fields),
    PAWL_COMPONENT(Stock, PAWL_COMMIT_ONLY, stock_fields),
    PAWL_COMPONENT(Timer, PAWL_VERSIONED, timer_fields),
    PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet_fields)};

const pawl_archetype world_archetypes[ARCHETYPE_COUNT + 1] = {
    PAWL_ARCHETYPE("Alarm", "Item Timer"),
    {"Loot", "Item Position", "Position.x Position.cell", NULL, false},
    {"Player", "Position Scratch Stock Wallet", "Position.x Position.cell", "Stock.zone", true},
    PAWL_ARCHETYPE("Zone", "pawl_realm")};

bool archetype_has(uint32_t archetype, uint32_t component) {
    return strstr(world_archetypes[archetype].components, world_components[component].name) != NULL;
}

field_name name_field(const pawl_component *component, const pawl_field *field) {
    field_name name;
    snprintf(name.text, sizeof name.text, "%s.%s", component->name, field->name);
    return name;
}

pawl_options world_options(void) {
    pawl_options options = {.components = world_components,
                            .component_count = COMPONENT_COUNT,
                            .archetypes = world_archetypes,
                            .archetype_count = PAWL_COUNT(world_archetypes),
                            .log_backend = PAWL_LOG_PWRITE,
                            .log_segment_bytes = SEGMENT_BYTES,
                            .checkpoint_bytes = 4 * SEGMENT_BYTES};
    if (has_extras()) {
        extras_declare(&options);
    }
    return options;
}

pawl_status world_open(const pawl_options *options, pawl_db **db) {
    return db_open(fuzz_os(), scratch_folder(), options, db);
}

uint64_t world_hash(pawl_db *db) {
    uint64_t hash = 0;
    CHECK_OK(pawl_db_hash(db, &hash));
    return hash;
}

static pawl_status spawn_households(pawl_txn *txn, void *user) {
    for (uint32_t i = 0; i < *(const uint32_t *)user; i++) {
        const Position position = {(float)i, 1};
        const Stock stock = {i, "ore", {0}};
        const Timer timer = {i, i % 2};
        Item item = {.weight = i};
        Wallet wallet = {.gold = 1};
        PAWL_TRY(PAWL_SPAWN(txn, "Player", &item.owner, PAWL_INITIAL(Position, &position),
                            PAWL_INITIAL(Stock, &stock), PAWL_INITIAL(Wallet, &wallet)));
        snprintf(wallet.name, sizeof wallet.name, "%llx", (unsigned long long)item.owner.id);
        PAWL_TRY(PAWL_WRITE(txn, item.owner, Wallet, &wallet));
        PAWL_TRY(has_extras() ? extras_populate(txn, item.owner) : PAWL_OK);
        PAWL_TRY(PAWL_SPAWN(txn, "Loot", NULL, PAWL_INITIAL(Item, &item)));
        PAWL_TRY(
            PAWL_SPAWN(txn, "Alarm", NULL, PAWL_INITIAL(Item, &item), PAWL_INITIAL(Timer, &timer)));
    }
    return PAWL_OK;
}

pawl_status world_populate(pawl_db *db, uint32_t count) {
    return pawl_txn_retry(db, NULL, 1, spawn_households, &count, NULL);
}

typedef struct matches {
    uint64_t count;
    uint64_t set;      /* a hash that ignores the order */
    uint64_t sequence; /* and one that does not */
} matches;

static pawl_status gather(pawl_txn *txn, const pawl_query *query, matches *found) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, query, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        CHECK(run->count > 0 && run->count <= PAWL_MAX_RUN_ROWS);
        for (uint32_t i = 0; i < run->count; i++) {
            const uint64_t hash = XXH3_64bits(&run->entities[i], sizeof(pawl_entity));
            found->count++;
            found->set += hash;
            found->sequence = found->sequence * 31 + hash;
        }
    }
    return pawl_cursor_close(cursor);
}

bool is_full(pawl_status status) {
    return status == PAWL_LIMIT && strstr(pawl_last_error(), "transaction_limit_bytes") != NULL;
}

static pawl_status check_ok_or_full(pawl_status status) {
    if (!is_full(status)) {
        CHECK_OK(status);
    }
    return status;
}

pawl_status check_query(pawl_txn *txn, pawl_query query) {
    matches sought = {0};
    matches scanned = {0};
    uint64_t count = 0;
    query.no_index = false;
    PAWL_TRY(gather(txn, &query, &sought));
    PAWL_TRY(check_ok_or_full(pawl_query_count(txn, &query, &count)));
    query.no_index = true;
    PAWL_TRY(check_ok_or_full(gather(txn, &query, &scanned)));
    CHECK(sought.count == scanned.count && count == scanned.count);
    /* Without an order, a limit may take any of the matches. */
    CHECK(query.order_by != NULL || query.nearest_first
              ? sought.sequence == scanned.sequence
              : query.limit > 0 || sought.set == scanned.set);
    return PAWL_OK;
}

void check_indexes(pawl_txn *txn) {
    check_ok_or_full(check_query(txn, (pawl_query){.area = PAWL_IN_RADIUS, .radius = 40}));
    if (has_extras()) {
        extras_check_indexes(txn, false);
    }
    for (size_t i = 0; i < COMPONENT_COUNT; i++) {
        const pawl_component *component = &world_components[i];
        for (size_t k = 0; k < component->field_count; k++) {
            if (component->fields[k].flags != 0) {
                const field_name name = name_field(component, &component->fields[k]);
                check_ok_or_full(check_query(txn, (pawl_query){.order_by = name.text}));
            }
        }
    }
}

void check_reopen(const pawl_options *options, pawl_db **db, bool crashes) {
    uint64_t hash = world_hash(*db);
    pawl_db_stats unfenced;
    pawl_db_stats before;
    CHECK_OK(pawl_db_get_stats(*db, &unfenced));
    if (crashes) {
        CHECK_OK(pawl_db_fence(*db, 0));
    }
    CHECK_OK(pawl_db_get_stats(*db, &before));
    if (before.entities < unfenced.entities) { /* the fence went on closing a realm */
        hash = world_hash(*db);
    }
    /* A tick that the last crash has cut stays so, until a step or a fence comes. */
    pawl_recovery opened;
    CHECK_OK(pawl_db_recovery(*db, &opened));
    const uint64_t begun = max_u64(before.ticks, opened.ticks_begun);
    CHECK_OK(crashes ? pawl_db_flush(*db) : pawl_db_close(*db));
    if (crashes) {
        db_abandon(*db);
    }
    pawl_recovery after;
    CHECK_OK(world_open(options, db));
    CHECK_OK(pawl_db_recovery(*db, &after));
    CHECK(world_hash(*db) == hash && after.entities == before.entities);
    CHECK(after.tsn.number == before.tsn.number && after.ticks_begun == begun);
    CHECK(after.ticks_fenced == before.ticks);
    CHECK(after.clean == !crashes);
}
