#include "board.h"

#include <stdlib.h>

const char *const part_names[PARTS] = {"Stock", "Extra", "Spot"};

void open_board(fixture *test, pawl_storage storage, pawl_storage extra_storage, board *model) {
    static const pawl_field stock[] = {PAWL_FIELD_WITH(pair, first, PAWL_INDEXED),
                                       PAWL_FIELD(pair, second)};
    static const pawl_field plain[] = {PAWL_FIELD(pair, first), PAWL_FIELD(pair, second)};
    static const pawl_field place[] = {PAWL_FIELD(Owner, entity)};
    static const pawl_field owner[] = {PAWL_FIELD_WITH(Owner, entity, PAWL_CASCADE)};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Map", "pawl_realm"),
                                                {"Piece", "Stock, Extra, Spot, Place, Owner",
                                                 "Spot.first, Spot.second", "Place.entity", false},
                                                PAWL_ARCHETYPE("Receipt", "Mark")};
    static pawl_component components[] = {{"Stock", stock, 2, sizeof(pair), PAWL_VERSIONED},
                                          {"Extra", plain, 2, sizeof(pair), PAWL_VERSIONED},
                                          {"Spot", plain, 2, sizeof(pair), PAWL_VERSIONED},
                                          {"Place", place, 1, sizeof(Owner), PAWL_VERSIONED},
                                          {"Owner", owner, 1, sizeof(Owner), PAWL_VERSIONED},
                                          {"Mark", plain, 2, sizeof(pair), PAWL_VERSIONED}};
    components[STOCK].storage = components[SPOT].storage = storage;
    components[EXTRA].storage = extra_storage;
    components[PARTS].storage = storage == PAWL_VERSIONED ? PAWL_VERSIONED : PAWL_COMMIT_ONLY;
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);

    const pawl_realm map = {.high = {BOARD_SIDE, BOARD_SIDE}, .cell_size = 10, .pinned = true};
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(model->maps); i++) {
        assert_ok(PAWL_SPAWN(txn, "Map", &model->maps[i], PAWL_INITIAL(pawl_realm, &map)));
    }
    commit(txn);
    model->count = 0;
}

pawl_status spawn_receipt(pawl_txn *txn) {
    return pawl_txn_spawn(txn, "Receipt", NULL, 0, 1, NULL);
}

static uint64_t digest_of(pawl_entity entity, pair value) {
    dice mixer = {entity.id};
    mixer.state = dice_roll(&mixer) + ((uint64_t)value.first << 32 | (uint32_t)value.second);
    return dice_roll(&mixer);
}

static uint64_t add_match(const move *made, uint64_t outcome, pawl_entity entity, pair value) {
    const bool is_ordered = made->kind == MOVE_RANGE || made->kind == MOVE_NEAREST;
    return outcome * (is_ordered ? 31 : 1) + digest_of(entity, value);
}

/* The part that a query reads. */
static uint32_t part_of(const move *made) {
    if (made->kind >= MOVE_BOX && made->kind <= MOVE_REALM) {
        return SPOT;
    }
    return made->kind == MOVE_SCAN ? made->part : made->kind == MOVE_COUNT ? EXTRA : STOCK;
}

/* ---- In the database ---- */

static bool has_odd_extra(pawl_txn *txn, pawl_entity entity, void *failure) {
    pair extra = {0};
    const pawl_status status = pawl_txn_read(txn, entity, "Extra", &extra, sizeof extra);
    if (status != PAWL_OK && status != PAWL_DISABLED) {
        *(pawl_status *)failure = status;
    }
    return status == PAWL_OK && extra.first % 2 != 0;
}

static pawl_status read_matches(pawl_txn *txn, const move *made, pawl_query *query,
                                uint64_t *outcome) {
    pawl_cursor *cursor = NULL;
    query->reads = part_names[part_of(made)];
    PAWL_TRY(pawl_cursor_open(txn, query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const pair *values = pawl_run_column(run, query->reads, sizeof(pair));
        for (uint32_t i = 0; i < run->count; i++) {
            *outcome = add_match(made, *outcome, run->entities[i], values[i]);
        }
    }
    return pawl_cursor_close(cursor);
}

static pawl_status play_query(pawl_txn *txn, const move *made, uint64_t *outcome) {
    const double x = made->value.first;
    const double y = made->value.second;
    pawl_filter filters[] = {{"Stock.first", PAWL_GE, pawl_int(made->value.first)},
                             {"Stock.first", PAWL_LE, pawl_int(made->value.second)}};
    pawl_query query = {.filters = filters, .no_index = made->no_index};
    pawl_status failure = PAWL_OK;
    if (made->kind == MOVE_COUNT_KEY || made->kind == MOVE_COUNT) {
        filters[0].field = made->kind == MOVE_COUNT ? "Extra.first" : "Stock.first";
        filters[0].comparison = made->kind == MOVE_COUNT ? PAWL_GE : PAWL_EQ;
        query.filter_count = 1;
        return pawl_query_count(txn, &query, outcome);
    }
    if (made->kind == MOVE_RANGE) {
        query.filter_count = 2;
        query.order_by = "Stock.first";
        query.limit = made->limit;
        query.descending = made->descending;
    } else if (made->kind == MOVE_PREDICATE) {
        query.predicate = has_odd_extra;
        query.user = &failure;
    } else if (made->kind != MOVE_SCAN) {
        query = (pawl_query){.area = made->kind == MOVE_BOX      ? PAWL_IN_BOX
                                     : made->kind == MOVE_RADIUS ? PAWL_IN_RADIUS
                                                                 : PAWL_IN_REALM,
                             .nearest_first = made->kind == MOVE_NEAREST,
                             .limit = made->kind == MOVE_NEAREST ? made->limit : 0,
                             .no_index = made->no_index,
                             .realm = made->map,
                             .low = {x - made->reach, y - made->reach},
                             .high = {x + made->reach, y + made->reach},
                             .center = {x, y},
                             .radius = made->reach};
    }
    PAWL_TRY(made->counts ? pawl_query_count(txn, &query, outcome)
                          : read_matches(txn, made, &query, outcome));
    return failure;
}

static pawl_status write_in_column(pawl_txn *txn, const move *made, uint64_t *outcome) {
    const char *name = part_names[made->part];
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.writes = name}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        pair *values = pawl_run_column_mut(run, name, sizeof(pair));
        for (uint32_t i = 0; i < run->count; i++) {
            if (run->entities[i].id == made->entity.id) {
                values[i] = made->value;
                *outcome = 1;
            }
        }
    }
    return pawl_cursor_close(cursor);
}

static pawl_status spawn_piece(pawl_txn *txn, move *made) {
    const pawl_initial values[] = {{"Stock", &made->value, sizeof(pair)},
                                   {"Extra", &made->value, sizeof(pair)},
                                   {"Spot", &made->value, sizeof(pair)},
                                   {"Place", &made->map, sizeof made->map},
                                   {"Owner", &made->owner, sizeof made->owner}};
    return pawl_txn_spawn(txn, "Piece", values, PAWL_COUNT(values), 1, &made->entity);
}

static pawl_status call(pawl_txn *txn, move *made, uint64_t *outcome) {
    const char *name = part_names[made->part];
    const char *archetype = NULL;
    pawl_entity found;
    pair value;
    switch (made->kind) {
    case MOVE_READ:
        PAWL_TRY(pawl_txn_read(txn, made->entity, name, &value, sizeof value));
        *outcome = digest_of(made->entity, value);
        return PAWL_OK;
    case MOVE_ARCHETYPE:
        PAWL_TRY(pawl_txn_archetype(txn, made->entity, &archetype));
        return archetype != NULL ? PAWL_OK : PAWL_NOT_FOUND;
    case MOVE_FIND:
        PAWL_TRY(pawl_txn_find(txn, "Stock.first", pawl_int(made->value.first), &found));
        *outcome = found.id;
        return PAWL_OK;
    case MOVE_WRITE:
        return pawl_txn_write(txn, made->entity, name, &made->value, sizeof(pair));
    case MOVE_WRITE_IN_COLUMN:
        return write_in_column(txn, made, outcome);
    case MOVE_ENABLE:
        return pawl_txn_enable(txn, made->entity, name);
    case MOVE_DISABLE:
        return pawl_txn_disable(txn, made->entity, name);
    case MOVE_TELEPORT:
        return pawl_txn_teleport(txn, made->entity, made->map, &made->value, sizeof(pair));
    case MOVE_SPAWN:
        return spawn_piece(txn, made);
    case MOVE_DESTROY:
        return pawl_txn_destroy(txn, made->entity);
    default:
        return play_query(txn, made, outcome);
    }
}

pawl_status play_move(pawl_txn *txn, move *made, uint64_t *outcome) {
    *outcome = 0;
    const pawl_status status = call(txn, made, outcome);
    if (status == PAWL_NOT_FOUND || status == PAWL_DISABLED) {
        *outcome = status;
        return PAWL_OK;
    }
    return status;
}

/* ---- In the model ---- */

piece *piece_of(board *model, pawl_entity entity) {
    for (uint32_t i = 0; i < model->count; i++) {
        if (model->pieces[i].entity.id == entity.id) {
            return &model->pieces[i];
        }
    }
    return NULL;
}

static int64_t squared_distance(pair from, pair to) {
    const int64_t x = from.first - to.first;
    const int64_t y = from.second - to.second;
    return x * x + y * y;
}

static bool matches(const move *made, const piece *candidate) {
    const uint32_t part = part_of(made);
    const pair value = candidate->values[part];
    if (candidate->is_disabled[part] ||
        (part == SPOT && made->kind != MOVE_SCAN && candidate->map.id != made->map.id)) {
        return false;
    }
    switch (made->kind) {
    case MOVE_FIND:
    case MOVE_COUNT_KEY:
        return value.first == made->value.first;
    case MOVE_RANGE:
        return value.first >= made->value.first && value.first <= made->value.second;
    case MOVE_BOX:
        return abs(value.first - made->value.first) <= made->reach &&
               abs(value.second - made->value.second) <= made->reach;
    case MOVE_RADIUS:
        return squared_distance(value, made->value) <= (int64_t)made->reach * made->reach;
    case MOVE_COUNT:
        return value.first >= made->value.first;
    case MOVE_PREDICATE:
        return !candidate->is_disabled[EXTRA] && candidate->values[EXTRA].first % 2 != 0;
    default:
        return true;
    }
}

typedef struct match {
    int64_t rank;
    pawl_entity entity;
    pair value;
} match;

static int compare_matches(const void *left, const void *right) {
    const match *a = left;
    const match *b = right;
    if (a->rank != b->rank) {
        return a->rank < b->rank ? -1 : 1;
    }
    return (a->entity.id > b->entity.id) - (a->entity.id < b->entity.id);
}

static uint64_t model_query(const board *model, const move *made) {
    match found[MAX_PIECES];
    uint32_t count = 0;
    for (const piece *each = model->pieces; each < model->pieces + model->count; each++) {
        const pair value = each->values[part_of(made)];
        if (matches(made, each)) {
            found[count++] = (match){
                made->kind == MOVE_NEAREST ? squared_distance(value, made->value) : value.first,
                each->entity, value};
        }
    }
    if (made->kind == MOVE_COUNT_KEY || made->kind == MOVE_COUNT || made->counts) {
        return count;
    }
    qsort(found, count, sizeof *found, compare_matches);
    if (made->kind == MOVE_FIND) {
        return count > 0 ? found[0].entity.id : PAWL_NOT_FOUND;
    }
    const bool is_cut = made->limit > 0 && (made->kind == MOVE_RANGE || made->kind == MOVE_NEAREST);
    uint64_t outcome = 0;
    for (uint32_t i = 0; i < count && (!is_cut || i < made->limit); i++) {
        const match *next =
            &found[made->kind == MOVE_RANGE && made->descending ? count - 1 - i : i];
        outcome = add_match(made, outcome, next->entity, next->value);
    }
    return outcome;
}

static void model_destroy(board *model, piece *doomed) {
    const pawl_entity entity = doomed->entity;
    *doomed = model->pieces[--model->count];
    for (uint32_t i = 0; i < model->count;) {
        if (model->pieces[i].owner.id == entity.id) {
            model_destroy(model, &model->pieces[i]);
            i = 0;
        } else {
            i++;
        }
    }
}

uint64_t model_move(board *model, const move *made) {
    if (made->kind >= MOVE_FIND && made->kind <= MOVE_PREDICATE) {
        return model_query(model, made);
    }
    if (made->kind == MOVE_SPAWN) {
        if (model->count < MAX_PIECES) {
            model->pieces[model->count++] = (piece){
                made->entity, made->map, made->owner, {made->value, made->value, made->value}};
        }
        return 0;
    }
    piece *target = piece_of(model, made->entity);
    if (target == NULL) {
        return made->kind == MOVE_WRITE_IN_COLUMN ? 0 : PAWL_NOT_FOUND;
    }
    const bool is_disabled = target->is_disabled[made->part];
    switch (made->kind) {
    case MOVE_READ:
        return is_disabled ? PAWL_DISABLED : digest_of(made->entity, target->values[made->part]);
    case MOVE_WRITE:
    case MOVE_WRITE_IN_COLUMN:
        if (!is_disabled) {
            target->values[made->part] = made->value;
        }
        return made->kind == MOVE_WRITE_IN_COLUMN ? !is_disabled : is_disabled ? PAWL_DISABLED : 0;
    case MOVE_ENABLE:
    case MOVE_DISABLE:
        target->is_disabled[made->part] = made->kind == MOVE_DISABLE;
        return 0;
    case MOVE_TELEPORT:
        target->map = made->map;
        target->values[SPOT] = made->value;
        return 0;
    case MOVE_DESTROY:
        model_destroy(model, target);
        return 0;
    default:
        return 0;
    }
}

/* ---- In both ---- */

pawl_status check_move(pawl_txn *txn, board *model, move made) {
    uint64_t outcome = 0;
    PAWL_TRY(play_move(txn, &made, &outcome));
    return outcome == model_move(model, &made)
               ? PAWL_OK
               : pawl_fail(PAWL_ABORTED, "a move of kind %d on part %u differs from the model",
                           made.kind, made.part);
}

pawl_status check_board(pawl_txn *txn, board *model) {
    for (uint32_t part = 0; part < PARTS; part++) {
        PAWL_TRY(check_move(txn, model, (move){MOVE_SCAN, .part = part}));
    }
    for (size_t i = 0; i < PAWL_COUNT(model->maps); i++) {
        PAWL_TRY(check_move(txn, model, (move){MOVE_REALM, .map = model->maps[i]}));
    }
    return check_move(txn, model, (move){MOVE_RANGE, .value = {0, INT32_MAX}});
}

static pawl_entity random_piece(dice *random, const board *model) {
    return model->count > 0 ? model->pieces[dice_below(random, model->count)].entity
                            : (pawl_entity){0};
}

move random_move(dice *random, const board *model, move_kind first, move_kind last) {
    move made = {.kind = first + dice_below(random, last - first + 1)};
    made.kind = made.kind == MOVE_SPAWN && model->count > MAX_PIECES / 2 ? MOVE_WRITE : made.kind;
    made.entity = random_piece(random, model);
    made.part = dice_below(random, PARTS);
    made.value.first = (int32_t)dice_below(random, BOARD_KEYS);
    made.value.second = (int32_t)dice_below(random, BOARD_KEYS);
    made.map = DICE_PICK(random, model->maps);
    made.owner = dice_one_in(random, 3) ? random_piece(random, model) : (pawl_entity){0};
    made.reach = (int32_t)dice_below(random, BOARD_KEYS / 3);
    made.limit = dice_below(random, 4);
    made.descending = dice_one_in(random, 2);
    made.no_index = dice_one_in(random, 8);
    made.counts = (made.kind == MOVE_BOX || made.kind == MOVE_REALM) && dice_one_in(random, 3);
    return made;
}

void fill_board(fixture *test, board *model, uint32_t count) {
    pawl_txn *txn = begin(test);
    for (uint32_t i = 0; i < count; i++) {
        assert_ok(
            check_move(txn, model, random_move(&test->random, model, MOVE_SPAWN, MOVE_SPAWN)));
    }
    commit(txn);
}
