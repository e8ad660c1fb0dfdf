/* Migrating, copying and rebuilding a world, as release 0.1 does it. Frozen: see ../README.md. */
#include "check.h"

#include <stdatomic.h>

typedef struct OldHero {
    int32_t coins;
    char level[4];
} OldHero;
typedef struct Hero {
    int64_t gold;
    int32_t level, luck;
} Hero;

static const pawl_field old_fields[] = {PAWL_FIELD(OldHero, coins), PAWL_FIELD(OldHero, level)};
static const pawl_component old_components[] = {{"Hero", old_fields, 2, sizeof(OldHero)}};
static const pawl_archetype old_archetypes[] = {{"Player", "Hero"}, {"Snowman", "Hero"}};

static const pawl_field fields[] = {PAWL_FIELD_WITH(Hero, gold, PAWL_INDEXED),
                                    PAWL_FIELD(Hero, level), PAWL_FIELD(Hero, luck)};
static const pawl_component components[] = {PAWL_COMPONENT(Hero, PAWL_VERSIONED, fields)};
static const pawl_archetype archetypes[] = {{"Player", "Hero"}};

static pawl_entity player;
static struct {
    atomic_int progress, notes;
    int verdicts[PAWL_REFUSED + 1];
} seen;

static void create(void) {
    const pawl_initial hero = {"Hero", &(OldHero){50, "9"}, sizeof(OldHero)};
    pawl_db *db = NULL;
    pawl_txn *txn = NULL;
    OK(pawl_db_open(
        "world", &(pawl_options){PAWL_SCHEMA(old_components, old_archetypes), .schema_version = 1},
        &db));
    OK(pawl_txn_begin(db, NULL, &txn));
    OK(PAWL_SPAWN(txn, "Player", &player, hero));
    OK(PAWL_SPAWN(txn, "Snowman", NULL, hero));
    OK(pawl_txn_commit(txn, NULL));
    OK(pawl_db_fence(db, 1));
    OK(pawl_db_close(db));
}

static pawl_status level_from_text(const pawl_conversion *conversion) {
    const OldHero *old = conversion->stored_component;
    CHECK(conversion->user == &seen && conversion->entity.id != 0);
    CHECK(conversion->from_type == PAWL_TEXT && conversion->from_size == sizeof old->level);
    CHECK(conversion->stored_component_size == sizeof *old && old->coins == 50);
    CHECK(conversion->stored_version == 1);
    *(int32_t *)conversion->to = *(const char *)conversion->from - '0';
    return PAWL_OK;
}

static void count_step(void *user, const pawl_migration_step *step) {
    CHECK(user == &seen && step->text[0] != '\0' && step->verdict <= PAWL_REFUSED);
    seen.verdicts[step->verdict]++;
}

static pawl_status on_progress(void *user, const pawl_progress *progress) {
    CHECK(user == &seen && progress->stage != NULL && progress->done <= progress->total);
    seen.progress++;
    return PAWL_OK;
}

static void on_log(void *user, pawl_severity severity, const char *message) {
    CHECK(user == &seen && severity != PAWL_ERROR && message[0] != '\0');
    seen.notes++;
}

static void migrate(void) {
    const pawl_change changes[] = {
        {NULL, "Hero", "gold", "coins"},
        {.component = "Hero", .field = "luck", PAWL_DEFAULT(&(int32_t){7})},
        {.component = "Hero", .field = "level", .convert = level_from_text, .version = 2},
        {.archetype = "Snowman", .discard = true, .version = 2}};
    pawl_options options = {PAWL_SCHEMA(components, archetypes), .schema_version = 2, .user = &seen,
                            .on_progress = on_progress, .on_log = on_log};
    pawl_migration_visitor *visit = count_step;
    CHECK(pawl_migration_plan("world", &options, visit, &seen) == PAWL_SCHEMA_MISMATCH);
    CHECK(seen.verdicts[PAWL_REFUSED] > 0);
    options.changes = changes;
    options.change_count = PAWL_COUNT(changes);
    OK(pawl_migration_plan("world", &options, visit, &seen));
    CHECK(seen.verdicts[PAWL_CONVERTED] > 0 && seen.verdicts[PAWL_DISCARDED] > 0);

    pawl_db *db = NULL;
    pawl_recovery found;
    OK(pawl_db_open("world", &options, &db));
    OK(pawl_db_recovery(db, &found));
    CHECK(found.migrated && found.entities == 1 && seen.progress > 0 && seen.notes > 0);
    OK(pawl_db_close(db));
}

static void copy(void) {
    pawl_check_report checked;
    OK(pawl_check("world", NULL, &checked));
    CHECK(checked.tsn.number > 0 && checked.ticks_fenced == 1 && checked.ticks_begun == 1);
    CHECK(checked.entities == 1 && checked.values == 1 && checked.index_entries == 1);
    CHECK(checked.clean && checked.queued_commands == 0 && checked.discarded_bytes == 0);
    CHECK(checked.store_pages > checked.store_free_pages && checked.store_pieces > 0);
    CHECK(checked.replayed_bytes < 1048576);

    pawl_backup_report backup;
    OK(pawl_backup("world", "backup", NULL, &backup));
    CHECK(backup.tsn.number == checked.tsn.number && backup.store_bytes > 0);
    CHECK(backup.ticks_fenced == 1 && backup.ticks_begun == 1);

    pawl_salvage_report salvage;
    OK(pawl_salvage("world", "salvage", NULL, &salvage));
    CHECK(salvage.tsn.number == checked.tsn.number && salvage.entities == 1);
    CHECK(salvage.ticks_fenced == 1 && salvage.ticks_begun == 1);
    CHECK(salvage.vouched_tsn.number <= salvage.tsn.number && salvage.dropped_bytes == 0);
    CHECK(!salvage.log_lost && salvage.damage[0] == '\0');
}

static pawl_status copy_counter(void *builder, const pawl_counter *counter) {
    return pawl_builder_set_counter(builder, counter->name, counter->value);
}

static void rebuild(void) {
    const pawl_options options = {PAWL_SCHEMA(components, archetypes), .schema_version = 2};
    pawl_counter_visitor *visit = copy_counter;
    pawl_builder *builder = NULL;
    pawl_db *db = NULL;
    OK(pawl_builder_begin("cancelled", &options, &builder));
    pawl_builder_cancel(builder);
    CHECK(access("cancelled", F_OK) != 0);

    OK(pawl_db_open("world", NULL, &db));
    OK(pawl_builder_begin("rebuilt", &options, &builder));
    OK(pawl_db_counters(db, visit, builder));
    OK(pawl_builder_add(builder, player, "Player",
                        &(pawl_initial)PAWL_INITIAL(Hero, &(Hero){50, 9, 7}), 1, NULL));
    OK(pawl_builder_finish(builder));
    OK(pawl_db_close(db));
}

/* Opens a world with the schema that it stores. */
static void holds_the_migrated_player(const char *path) {
    pawl_db *db = NULL;
    OK(pawl_db_open(path, NULL, &db));
    const pawl_component *component = pawl_db_component(db, 0);
    const pawl_field *field = pawl_db_field(db, "Hero", 1);
    const pawl_archetype *archetype = pawl_db_archetype(db, 0);
    CHECK(same(component->name, "Hero") && component->size == sizeof(Hero));
    CHECK(same(field->name, "level") && field->type == PAWL_I32 && field->offset == 8);
    CHECK(same(archetype->components, "Hero") && pawl_db_archetype(db, 1) == NULL);

    pawl_txn *txn = NULL;
    Hero hero;
    bool enabled = false;
    OK(pawl_txn_begin(db, NULL, &txn));
    OK(pawl_txn_peek(txn, player, "Hero", &hero, sizeof hero, &enabled));
    CHECK(enabled && hero.gold == 50 && hero.level == 9 && hero.luck == 7);
    OK(pawl_txn_rollback(txn));
    OK(pawl_db_close(db));
}

int main(void) {
    enter_scratch();
    create();
    migrate();
    copy();
    rebuild();
    holds_the_migrated_player("world");
    holds_the_migrated_player("backup");
    holds_the_migrated_player("salvage");
    holds_the_migrated_player("rebuilt");
}
