#include "zoo.h"

#include "cli/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t big;
    uint64_t wide;
    double speed;
    pawl_entity friend;
    int32_t level;
    float ratio;
    uint32_t count;
    uint16_t small;
    int8_t tiny;
    bool flag;
} Body;

typedef struct {
    char name[6];
    char note[6];
} Label;

typedef struct {
    float heat;
    int16_t slots[3];
    uint8_t tag[2];
} Gear;

typedef struct {
    char title[8];
} Badge;

typedef struct {
    uint8_t joy;
} Mood;

typedef struct {
    pawl_entity holder;
} Tie;

static const pawl_field body_fields[] = {PAWL_FIELD(Body, big),
                                         PAWL_FIELD_WITH(Body, wide, PAWL_INDEXED),
                                         PAWL_FIELD_WITH(Body, speed, PAWL_INDEXED),
                                         PAWL_FIELD_WITH(Body, friend, PAWL_INDEXED),
                                         PAWL_FIELD_WITH(Body, level, PAWL_INDEXED),
                                         PAWL_FIELD(Body, ratio),
                                         PAWL_FIELD(Body, count),
                                         PAWL_FIELD(Body, small),
                                         PAWL_FIELD(Body, tiny),
                                         PAWL_FIELD(Body, flag)};
static const pawl_field label_fields[] = {PAWL_FIELD_WITH(Label, name, PAWL_INDEXED),
                                          PAWL_FIELD(Label, note)};
static const pawl_field gear_fields[] = {PAWL_FIELD_WITH(Gear, heat, PAWL_INDEXED),
                                         PAWL_FIELD(Gear, slots), PAWL_BYTES_FIELD(Gear, tag)};
static const pawl_field badge_fields[] = {PAWL_FIELD_WITH(Badge, title, PAWL_UNIQUE)};
static const pawl_field mood_fields[] = {PAWL_FIELD(Mood, joy)};
static const pawl_field tie_fields[] = {PAWL_FIELD_WITH(Tie, holder, PAWL_CASCADE)};

static void open_zoo(fixture *test) {
    static const pawl_component components[] = {
        PAWL_COMPONENT(Body, PAWL_VERSIONED, body_fields),
        PAWL_COMPONENT(Label, PAWL_SINGLE_VERSION, label_fields),
        PAWL_COMPONENT(Gear, PAWL_COMMIT_ONLY, gear_fields),
        PAWL_COMPONENT(Badge, PAWL_VERSIONED, badge_fields),
        PAWL_COMPONENT(Mood, PAWL_TRANSIENT, mood_fields),
        PAWL_COMPONENT(Tie, PAWL_VERSIONED, tie_fields)};
    static const pawl_archetype archetypes[] = {{"Beast", "Body, Label, Gear"},
                                                {"Plant", "Body, Label"},
                                                {"Keeper", "Badge, Mood"},
                                                {"Leash", "Tie"}};
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);
}

void create_zoo(fixture *test) {
    open_zoo(test);
    close_db(test);
}

#define BODY(prefix)                                                             \
    prefix "big INTEGER," prefix "wide INTEGER," prefix "speed REAL," prefix     \
           "friend INTEGER," prefix "level INTEGER," prefix "ratio REAL," prefix \
           "count INTEGER," prefix "small INTEGER," prefix "tiny INTEGER," prefix "flag INTEGER"
#define LABEL(prefix) prefix "name TEXT," prefix "note TEXT"
#define GEAR(prefix) prefix "heat REAL," prefix "slots TEXT," prefix "tag BLOB"
#define TABLE(name, columns) "CREATE TABLE " name " (id INTEGER PRIMARY KEY," columns ");"

/* clang-format off */
static const char plain_schema[] =
    TABLE("Beast", BODY("Body_") "," GEAR("Gear_") "," LABEL("Label_"))
    TABLE("Plant", BODY("Body_") "," LABEL("Label_"))
    TABLE("Body", "archetype TEXT," BODY(""))
    TABLE("Label", "archetype TEXT," LABEL(""))
    TABLE("Gear", "archetype TEXT," GEAR(""));
/* clang-format on */

typedef struct {
    pawl_entity entity;
    bool is_beast;
    bool has_body, has_label, has_gear;
    Body body;
    Label label;
    Gear gear;
} creature;

static creature roll_creature(dice *random, pawl_entity friend) {
    static const int64_t bigs[] = {0, 1, -1, 5, INT64_MAX, INT64_MIN, (1LL << 53) + 1, 1LL << 53};
    static const uint64_t wides[] = {
        0, 5, INT64_MAX, 1ULL << 63, (1ULL << 63) + 1, UINT64_MAX - 1, UINT64_MAX};
    static const double reals[] = {0,      0.1,    1,        2.5,       -2.5, 5,
                                   0x1p53, 0x1p63, INFINITY, -INFINITY, NAN};
    static const char texts[][6] = {"",  "5", "5.0", " 5", "10",    "-1",       "!",
                                    "a", "A", "a ",  "ab", "abcde", "\xc3\xa9", "ABCDE"};
    creature made = {.is_beast = !dice_one_in(random, 3)};
    made.has_body = !dice_one_in(random, 5);
    made.has_label = !dice_one_in(random, 5);
    made.has_gear = made.is_beast && !dice_one_in(random, 5);
    made.body.big = DICE_PICK(random, bigs);
    made.body.wide = DICE_PICK(random, wides);
    made.body.speed = DICE_PICK(random, reals);
    made.body.friend.id = dice_one_in(random, 3) ? DICE_PICK(random, wides) : friend.id;
    made.body.level = (int32_t)dice_below(random, 14) - 3;
    made.body.ratio = (float)DICE_PICK(random, reals);
    made.body.count = (uint32_t)DICE_PICK(random, bigs);
    made.body.small = (uint16_t)DICE_PICK(random, bigs);
    made.body.tiny = (int8_t)DICE_PICK(random, bigs);
    made.body.flag = dice_one_in(random, 2);
    memcpy(made.label.name, DICE_PICK(random, texts), sizeof made.label.name);
    memcpy(made.label.note, DICE_PICK(random, texts), sizeof made.label.note);
    made.gear.heat = (float)DICE_PICK(random, reals);
    made.gear.slots[1] = (int16_t)DICE_PICK(random, bigs);
    made.gear.tag[0] = (uint8_t)DICE_PICK(random, bigs);
    return made;
}

double decimal_of(float value) {
    return strtod(format_f32(value).text, NULL);
}

/* SQLite stores a NaN as NULL, and an integer too large for it as a real. */
static int bind_unsigned(sqlite3_stmt *row, int at, uint64_t number) {
    return number > INT64_MAX ? sqlite3_bind_double(row, at, (double)number)
                              : sqlite3_bind_int64(row, at, (int64_t)number);
}

static void bind_body(sqlite3_stmt *row, const Body *body) {
    sqlite3_bind_int64(row, 3, body->big);
    bind_unsigned(row, 4, body->wide);
    sqlite3_bind_double(row, 5, body->speed);
    bind_unsigned(row, 6, body->friend.id);
    sqlite3_bind_int(row, 7, body->level);
    sqlite3_bind_double(row, 8, decimal_of(body->ratio));
    sqlite3_bind_int64(row, 9, body->count);
    sqlite3_bind_int(row, 10, body->small);
    sqlite3_bind_int(row, 11, body->tiny);
    sqlite3_bind_int(row, 12, body->flag);
}

static void copy_row(sqlite3 *plain, const creature *made, const char *table, const char *values) {
    char text[128];
    sqlite3_stmt *row = NULL;
    sqlite3_snprintf(sizeof text, text, "INSERT INTO %s VALUES (?1, %s)", table, values);
    assert_int_equal(sqlite3_prepare_v2(plain, text, -1, &row, NULL), SQLITE_OK);
    sqlite3_bind_int64(row, 1, (int64_t)made->entity.id);
    sqlite3_bind_text(row, 2, made->is_beast ? "Beast" : "Plant", -1, SQLITE_STATIC);
    if (made->has_body) {
        bind_body(row, &made->body);
    }
    if (made->has_gear) {
        sqlite3_bind_double(row, 13, decimal_of(made->gear.heat));
        sqlite3_bind_text(row, 14, sqlite3_mprintf("[0,%d,0]", made->gear.slots[1]), -1,
                          sqlite3_free);
        sqlite3_bind_blob(row, 15, made->gear.tag, sizeof made->gear.tag, SQLITE_STATIC);
    }
    const char *texts[] = {made->label.name, made->label.note};
    for (int i = 0; made->has_label && i < 2; i++) {
        sqlite3_bind_text(row, 16 + i, texts[i], -1, SQLITE_STATIC);
    }
    assert_int_equal(sqlite3_step(row), SQLITE_DONE);
    sqlite3_finalize(row);
}

#define BODY_VALUES "?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12"

static void copy_creature(sqlite3 *plain, const creature *made) {
    if (made->is_beast) {
        copy_row(plain, made, "Beast", BODY_VALUES ", ?13, ?14, ?15, ?16, ?17");
    } else {
        copy_row(plain, made, "Plant", BODY_VALUES ", ?16, ?17");
    }
    if (made->has_body) {
        copy_row(plain, made, "Body", "?2, " BODY_VALUES);
    }
    if (made->has_gear) {
        copy_row(plain, made, "Gear", "?2, ?13, ?14, ?15");
    }
    if (made->has_label) {
        copy_row(plain, made, "Label", "?2, ?16, ?17");
    }
}

/* A disabled component has a value too, which must not show. */
static void spawn_creature(pawl_txn *txn, creature *made) {
    const pawl_initial values[] = {PAWL_INITIAL(Body, &made->body),
                                   PAWL_INITIAL(Label, &made->label),
                                   PAWL_INITIAL(Gear, &made->gear)};
    const bool is_enabled[] = {made->has_body, made->has_label, made->has_gear};
    const size_t count = made->is_beast ? 3 : 2;
    assert_ok(
        pawl_txn_spawn(txn, made->is_beast ? "Beast" : "Plant", values, count, 1, &made->entity));
    for (size_t i = 0; i < count; i++) {
        assert_ok(is_enabled[i] ? PAWL_OK
                                : pawl_txn_disable(txn, made->entity, values[i].component));
    }
}

sqlite3 *populate_zoo(fixture *test, size_t count) {
    sqlite3 *plain = connect_plain();
    assert_runs(plain, plain_schema);
    open_zoo(test);
    creature *creatures = test_calloc(count, sizeof *creatures);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        creatures[i] =
            roll_creature(&test->random, creatures[dice_below(&test->random, i + 1)].entity);
        spawn_creature(txn, &creatures[i]);
        copy_creature(plain, &creatures[i]);
    }
    commit(txn);
    close_db(test);
    test_free(creatures);
    return plain;
}
