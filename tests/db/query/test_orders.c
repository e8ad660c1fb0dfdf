/* Indexes on several fields, caseless keys and orders by several fields, against a model. */
#include "support/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

PAWL_DEFINE(Score, (int32_t, season), (float, points), PAWL_ARRAY(char, guild, 8),
            (pawl_string, name, PAWL_CASELESS));
PAWL_DEFINE(Seat, (pawl_entity, table), (int64_t, number));
PAWL_DEFINE(Login, (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS),
            PAWL_ARRAY(char, tag, 8, PAWL_INDEXED | PAWL_CASELESS));
PAWL_DEFINE(Essay, PAWL_ARRAY(char, text, 3000), (pawl_string, title));

enum { SEASON, POINTS, GUILD, NAME, FIELDS, PLAYERS = 1300, VALUES = 4 };

static const char *const field_names[FIELDS] = {"season", "points", "guild", "name"};

/* The model holds each value's position in these. Each spelling of a name has the same. */
static const int32_t seasons[VALUES] = {-7, 0, 1, 70000};
static const float points[VALUES] = {-1.5F, 0, 0.25F, 1e9F};
static const char *const guilds[VALUES] = {"", "a", "abcdefg", "b"};
static const char *const names[VALUES][2] = {{"", "\xc2\xad"},
                                             {"Caf\xc3\xa9", "CAFE\xcc\x81"},
                                             {"strasse", "Straße"},
                                             {"Strasse 2", "STRAßE ２"}};

/* `Live` has no name, and is SingleVersion. */
static const pawl_index score_indexes[] = {
    {"season, points"}, {"guild, season, points"}, {"name, season"}, {"points, name"}};
static const pawl_component components[] = {
    PAWL_DEFINED(Score, .indexes = score_indexes, .index_count = 4),
    {"Live", Score_fields, 3, offsetof(Score, name), PAWL_SINGLE_VERSION, .indexes = score_indexes,
     .index_count = 2},
    PAWL_DEFINED(Seat, .attachable = true, PAWL_INDEXES({"table, number", true})),
    PAWL_DEFINED(Login),
    PAWL_DEFINED(Essay)};
static const pawl_archetype archetypes[] = {
    PAWL_ARCHETYPE("Player", "Score, Live"), PAWL_ARCHETYPE("Bot", "Score, Live"),
    PAWL_ARCHETYPE("User", "Login"), PAWL_ARCHETYPE("Paper", "Essay")};

typedef struct player {
    pawl_entity entity;
    int values[FIELDS];
} player;

typedef struct league {
    player players[PLAYERS];
} league;

static void open_league(fixture *test) {
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);
}

static pawl_status change_player(pawl_txn *txn, player *changed, dice *random) {
    int *values = changed->values;
    values[dice_below(random, FIELDS)] = (int)dice_below(random, VALUES);
    if (changed->entity.id != 0 && dice_one_in(random, 10)) {
        PAWL_TRY(pawl_txn_destroy(txn, changed->entity));
        changed->entity.id = 0;
    }
    if (changed->entity.id == 0) {
        for (int field = 0; field < FIELDS; field++) {
            values[field] = (int)dice_below(random, VALUES);
        }
        PAWL_TRY(PAWL_SPAWN(txn, dice_one_in(random, 9) ? "Bot" : "Player", &changed->entity,
                            PAWL_INITIAL(Score, &(Score){0}),
                            {"Live", &(Score){0}, offsetof(Score, name)}));
    }
    Score score = {seasons[values[SEASON]], points[values[POINTS]]};
    memcpy(score.guild, guilds[values[GUILD]], strlen(guilds[values[GUILD]]));
    PAWL_TRY(PAWL_WRITE(txn, changed->entity, Score, &score));
    PAWL_TRY(pawl_txn_write(txn, changed->entity, "Live", &score, offsetof(Score, name)));
    return pawl_txn_set_text(txn, changed->entity, "Score.name",
                             names[values[NAME]][dice_below(random, 2)]);
}

typedef struct question {
    size_t filter_count;
    struct {
        int field;
        pawl_comparison comparison;
        int value;
    } filters[3];
    size_t order_count;
    struct {
        int field;
        bool is_reversed;
    } orders[3];
    bool descending;
} question;

static question asked;

static int compare_players(const void *a, const void *b) {
    const player *left = a;
    const player *right = b;
    int order = 0;
    int direction = 1;
    for (size_t i = 0; order == 0 && i < asked.order_count; i++) {
        direction = asked.orders[i].is_reversed ? -1 : 1;
        order = left->values[asked.orders[i].field] - right->values[asked.orders[i].field];
    }
    order = order != 0
                ? order
                : (left->entity.id > right->entity.id) - (left->entity.id < right->entity.id);
    return order * direction * (asked.descending ? -1 : 1);
}

static int compare_ids(const void *a, const void *b) {
    const uint64_t left = ((const pawl_entity *)a)->id;
    const uint64_t right = ((const pawl_entity *)b)->id;
    return (left > right) - (left < right);
}

static bool is_match(const player *candidate) {
    bool holds = true;
    for (size_t i = 0; i < asked.filter_count; i++) {
        const int order = candidate->values[asked.filters[i].field] - asked.filters[i].value;
        holds &= (const bool[]){order == 0, order != 0,  (order < 0),
                                order <= 0, (order > 0), order >= 0}[asked.filters[i].comparison];
    }
    return holds;
}

/* Most questions follow the fields of an index for a while. */
static void choose_question(dice *random, bool is_live) {
    static const int paths[][3] = {{SEASON, POINTS, GUILD},
                                   {GUILD, SEASON, POINTS},
                                   {NAME, SEASON, POINTS},
                                   {POINTS, NAME, GUILD}};
    const int *path = paths[dice_below(random, is_live ? 2 : 4)];
    const uint32_t fields = is_live ? NAME : FIELDS;
    const size_t equals = dice_below(random, 3);
    asked = (question){.filter_count = equals + dice_below(random, 4 - equals),
                       .order_count = dice_below(random, 4)};
    asked.descending = asked.order_count > 0 && dice_one_in(random, 3);
    for (size_t i = 0; i < asked.filter_count; i++) {
        asked.filters[i].field = dice_one_in(random, 8) ? (int)dice_below(random, fields)
                                                        : path[i < equals ? i : equals];
        asked.filters[i].comparison = i < equals ? PAWL_EQ : dice_below(random, 6);
        asked.filters[i].value = (int)dice_below(random, VALUES);
    }
    const size_t first = dice_below(random, equals + 1);
    const bool is_reversed = dice_one_in(random, 2);
    for (size_t i = 0; i < asked.order_count; i++) {
        asked.orders[i].field =
            dice_one_in(random, 8) ? (int)dice_below(random, fields) : path[(first + i) % 3];
        asked.orders[i].is_reversed = is_reversed != dice_one_in(random, 6);
    }
}

static pawl_scalar scalar_of(int field, int value, dice *random) {
    if (field <= POINTS) {
        return field == SEASON ? pawl_int(seasons[value]) : pawl_float(points[value]);
    }
    return pawl_text(field == GUILD ? guilds[value] : names[value][dice_below(random, 2)]);
}

static pawl_status check_question(pawl_txn *txn, const league *model, dice *random, bool is_old) {
    const bool is_live = !is_old && dice_one_in(random, 3);
    const char *component = is_live ? "Live" : "Score";
    char fields[3][24];
    char order[96] = "";
    pawl_filter filters[3];
    choose_question(random, is_live);
    for (size_t i = 0; i < asked.filter_count; i++) {
        snprintf(fields[i], sizeof fields[i], "%s.%s", component,
                 field_names[asked.filters[i].field]);
        filters[i] =
            (pawl_filter){fields[i], asked.filters[i].comparison,
                          scalar_of(asked.filters[i].field, asked.filters[i].value, random)};
    }
    for (size_t i = 0; i < asked.order_count; i++) {
        snprintf(order + strlen(order), sizeof order - strlen(order), "%s%s%s.%s",
                 i > 0 ? ", " : "", asked.orders[i].is_reversed ? "-" : "", component,
                 field_names[asked.orders[i].field]);
    }
    pawl_query query = {
        .with = component,
        .filters = filters,
        .filter_count = asked.filter_count,
        .order_by = asked.order_count > 0 ? order : NULL,
        .descending = asked.descending,
        .limit = asked.order_count > 0 && dice_one_in(random, 2) ? 1 + dice_below(random, 40) : 0};

    static player expected[PLAYERS];
    size_t expected_count = 0;
    for (size_t i = 0; i < PLAYERS; i++) {
        expected[expected_count] = model->players[i];
        expected_count += is_match(&model->players[i]);
    }
    qsort(expected, expected_count, sizeof *expected, compare_players);
    expected_count =
        query.limit != 0 && query.limit < expected_count ? query.limit : expected_count;
    for (int no_index = 0; no_index <= 1; no_index++) {
        static pawl_entity found[PLAYERS + 1];
        size_t count = 0;
        query.no_index = no_index;
        PAWL_TRY(pawl_query_entities(txn, &query, found, PAWL_COUNT(found), &count));
        qsort(found, asked.order_count == 0 ? count : 0, sizeof *found, compare_ids);
        EXPECT(count == expected_count);
        for (size_t i = 0; i < count; i++) {
            EXPECT(found[i].id == expected[i].entity.id);
        }
    }
    return PAWL_OK;
}

static league model;

/* A system writes many rows through drafts, and leaves a live index to be rebuilt. */
static pawl_status play(pawl_txn *txn, void *random) {
    const uint32_t count = dice_one_in(random, 4) ? 400 : dice_below(random, 20);
    for (uint32_t i = 0; i < count; i++) {
        PAWL_TRY(change_player(txn, &model.players[dice_below(random, PLAYERS)], random));
        if (dice_below(random, count) < 6) {
            PAWL_TRY(check_question(txn, &model, random, false));
        }
    }
    return PAWL_OK;
}

static pawl_status play_in_system(pawl_context *context) {
    return play(pawl_context_txn(context), context->user);
}

static void indexes_and_sorts_equal_the_model(fixture *test) {
    static league earlier;
    open_league(test);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PLAYERS; i++) {
        assert_ok(change_player(txn, &model.players[i], &test->random));
    }
    commit(txn);
    for (int round = 0; round < WORKLOAD(80, 10); round++) {
        name_variant(test, "round %d", round);
        if (round % 10 == 0) {
            reopen_db(test);
            add_system(test, (pawl_system){"play", &test->random, play_in_system});
        }
        earlier = model;
        pawl_txn *old = begin_with(test, (pawl_txn_options){.read_only = true});
        if (round % 2 == 0) {
            step(test, 1, 1);
        } else {
            assert_ok(pawl_txn_retry(test->db, NULL, 1, play, &test->random, NULL));
        }
        txn = begin_with(test, (pawl_txn_options){.read_only = round % 3 == 0});
        for (int i = 0; i < 8; i++) {
            assert_ok(check_question(txn, &model, &test->random, false));
            assert_ok(check_question(old, &earlier, &test->random, true));
        }
        roll_back(txn);
        roll_back(old);
    }
}

static void assert_plan(const fixture *test, pawl_query query, const char *index, bool sorts) {
    pawl_plan plan;
    assert_ok(pawl_query_plan(test->db, &query, &plan));
    assert_string_equal(plan.index != NULL ? plan.index : "", index);
    assert_int_equal(plan.sorts, sorts);
}

static void an_index_serves_a_prefix_a_range_and_an_order_together(fixture *test) {
    const pawl_filter season = {"Score.season", PAWL_EQ, pawl_int(1)};
    const pawl_filter guild = {"Score.guild", PAWL_EQ, pawl_text("a")};
    const pawl_filter good = {"Score.points", PAWL_GT, pawl_int(0)};
    open_league(test);
    assert_plan(test, (pawl_query){PAWL_WHERE(season)}, "Score.season,points", false);
    assert_plan(test, (pawl_query){PAWL_WHERE(good, season), .order_by = "-Score.points"},
                "Score.season,points", false);
    assert_plan(test, (pawl_query){PAWL_WHERE(season, good, guild), .order_by = "Score.points"},
                "Score.guild,season,points", false);
    assert_plan(test, (pawl_query){.order_by = "-Score.season, -Score.points"},
                "Score.season,points", false);
    assert_plan(test, (pawl_query){.order_by = "Score.season, -Score.points"}, "", true);
    assert_plan(test, (pawl_query){PAWL_WHERE(guild), .order_by = "Score.points"},
                "Score.guild,season,points", true);
}

static pawl_status seat(const fixture *test, pawl_entity guest, Seat place) {
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_ATTACH(txn, guest, Seat, &place));
    return pawl_txn_commit(txn, NULL);
}

static void a_unique_index_refuses_only_a_whole_key_without_a_null_link(fixture *test) {
    pawl_entity guests[4];
    open_league(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Bot", NULL, 0, PAWL_COUNT(guests), guests));
    commit(txn);
    const pawl_entity table = guests[3];
    assert_ok(seat(test, guests[0], (Seat){{0}, 1}));
    assert_ok(seat(test, guests[1], (Seat){{0}, 1}));
    assert_ok(seat(test, guests[0], (Seat){table, 1}));
    assert_ok(seat(test, guests[1], (Seat){table, 2}));
    reopen_db(test);
    assert_status(PAWL_DUPLICATE, seat(test, guests[2], (Seat){table, 2}));
    assert_error_mentions("Seat.table,number");
    assert_error_mentions(", 2)");

    /* A destroy and a detach each free the key, within their own commit too. */
    txn = begin(test);
    assert_ok(PAWL_ATTACH(txn, guests[2], Seat, &(Seat){table, 2}));
    assert_ok(PAWL_ATTACH(txn, guests[3], Seat, &(Seat){table, 1}));
    assert_ok(pawl_txn_destroy(txn, guests[1]));
    assert_ok(pawl_txn_detach(txn, guests[0], "Seat"));
    pawl_txn *old = begin(test);
    commit(txn);
    assert_status(PAWL_DUPLICATE, seat(test, guests[0], (Seat){table, 1}));
    roll_back(old);
}

static pawl_status sign_up(const fixture *test, const char *name, pawl_entity *user) {
    pawl_txn *txn = begin(test);
    const pawl_status status = PAWL_SPAWN(txn, "User", user, PAWL_INITIAL_TEXT("Login.name", name));
    if (status != PAWL_OK) {
        roll_back(txn);
        return status;
    }
    return pawl_txn_commit(txn, NULL);
}

static pawl_status queue_sign_ups(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    EXPECT(PAWL_QUEUE_SPAWN(commands, "User", PAWL_INITIAL_TEXT("Login.name", "STRASSE")).id == 0);
    EXPECT(PAWL_QUEUE_SPAWN(commands, "User", PAWL_INITIAL_TEXT("Login.name", "Ωmega")).id != 0);
    EXPECT(PAWL_QUEUE_SPAWN(commands, "User", PAWL_INITIAL_TEXT("Login.name", "ωMEGA")).id == 0);
    return PAWL_OK;
}

static void a_caseless_key_is_taken_in_every_spelling_and_kept_in_its_own(fixture *test) {
    open_league(test);
    for (size_t i = 0; i < VALUES; i++) {
        pawl_entity user;
        pawl_entity found;
        const char *kept = NULL;
        assert_ok(sign_up(test, names[i][1], &user));
        assert_status(PAWL_DUPLICATE, sign_up(test, names[i][0], NULL));
        reopen_db(test);
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_find(txn, "Login.name", pawl_text(names[i][0]), &found));
        assert_int_equal(found.id, user.id);
        assert_ok(pawl_txn_get_text(txn, user, "Login.name", &kept));
        assert_string_equal(kept, names[i][1]);
        assert_ok(pawl_txn_set_text(txn, user, "Login.name", names[i][0]));
        assert_status(PAWL_NOT_FOUND, pawl_txn_find(txn, "Login.name", pawl_text("\xff"), &found));
        commit(txn);
    }
    add_system(test, (pawl_system){.name = "queue", .run = queue_sign_ups});
    step(test, 1, 1);
    assert_status(PAWL_DUPLICATE, sign_up(test, "ΩMEGA", NULL));

    /* This one character of three bytes folds to thirty-three. */
    assert_ok(sign_up(test, "ﷺﷺﷺﷺﷺﷺﷺ", NULL));
    assert_status(PAWL_LIMIT, sign_up(test, "ﷺﷺﷺﷺﷺﷺﷺﷺ", NULL));
    assert_error_mentions("folded");
    pawl_txn *txn = begin(test);
    assert_status(PAWL_LIMIT,
                  PAWL_SPAWN(txn, "User", NULL, PAWL_INITIAL(Login, &(Login){.tag = "ﷺ"})));
    assert_ok(PAWL_SPAWN(txn, "User", NULL, PAWL_INITIAL(Login, &(Login){.tag = "½ß"})));
    assert_int_equal(count_where(txn, "Login.tag", PAWL_EQ, pawl_text("1⁄2SS")), 1);
    roll_back(txn);
}

static void a_long_text_orders_by_all_of_its_bytes_or_is_refused(fixture *test) {
    enum { PAPERS = 60, STRIDE = 37 };
    static Essay essay;
    pawl_entity by_rank[PAPERS];
    pawl_entity found[PAPERS];
    open_league(test);
    pawl_txn *txn = begin(test);
    memset(essay.text, 'e', sizeof essay.text - 1);
    for (int i = 0; i < PAPERS; i++) {
        essay.text[sizeof essay.text - 2] = (char)('0' + i * STRIDE % PAPERS);
        assert_ok(
            PAWL_SPAWN(txn, "Paper", &by_rank[i * STRIDE % PAPERS], PAWL_INITIAL(Essay, &essay)));
    }
    commit(txn);
    txn = begin(test);
    pawl_query query = {.order_by = "Essay.title, Essay.text"};
    assert_int_equal(collect(txn, query, found, PAPERS), PAPERS);
    assert_memory_equal(found, by_rank, sizeof found);
    assert_int_equal(collect(txn, (pawl_query){.order_by = "-Essay.text", .limit = 2}, found, 2),
                     2);
    assert_int_equal(found[1].id, by_rank[PAPERS - 2].id);

    size_t count = 0;
    assert_ok(pawl_txn_set(txn, by_rank[0], "Essay.title", 1, essay.text, PAWL_MAX_KEY_BYTES));
    assert_int_equal(collect(txn, query, found, PAPERS), PAPERS);
    assert_int_equal(found[PAPERS - 1].id, by_rank[0].id);
    assert_ok(pawl_txn_append_text(txn, by_rank[0], "Essay.title", "e"));
    assert_status(PAWL_LIMIT, pawl_query_entities(txn, &query, found, PAPERS, &count));
    assert_error_mentions("Essay.title");
    query.order_by = "";
    assert_status(PAWL_INVALID, pawl_query_entities(txn, &query, found, PAPERS, &count));
    query.order_by = "-";
    assert_status(PAWL_INVALID, pawl_query_entities(txn, &query, found, PAPERS, &count));
    query.order_by = "Live.season, Live.season, Live.season, Live.season, Live.season, "
                     "Live.season, Live.season, Live.season, Live.season";
    assert_status(PAWL_LIMIT, pawl_query_entities(txn, &query, found, PAPERS, &count));
    roll_back(txn);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(indexes_and_sorts_equal_the_model),
        TEST_UNOPENED(an_index_serves_a_prefix_a_range_and_an_order_together),
        TEST_UNOPENED(a_unique_index_refuses_only_a_whole_key_without_a_null_link),
        TEST_UNOPENED(a_caseless_key_is_taken_in_every_spelling_and_kept_in_its_own),
        TEST_UNOPENED(a_long_text_orders_by_all_of_its_bytes_or_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
