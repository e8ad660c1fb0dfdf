/* Pieces on two maps, moves that read or change them, and a model that gives each move's outcome.
 *
 *     Piece    Stock, Extra, Spot, Place, Owner      Map  pawl_realm      Receipt  Mark
 *
 * The first three components are a piece's parts. Each is a pair of numbers: Stock's first is
 * indexed, and Spot is the position. Owner cascades. No move touches a Receipt. */
#ifndef PAWL_TESTS_SUPPORT_BOARD_H
#define PAWL_TESTS_SUPPORT_BOARD_H

#include "ticks.h"

enum { STOCK, EXTRA, SPOT, PARTS };
enum { MAX_PIECES = 400, BOARD_SIDE = 200, BOARD_KEYS = 40 };

extern const char *const part_names[PARTS];

typedef struct pair {
    int32_t first;
    int32_t second;
} pair;

typedef struct piece {
    pawl_entity entity;
    pawl_entity map;
    pawl_entity owner;
    pair values[PARTS];
    bool is_disabled[PARTS];
} piece;

/* The live pieces, in no order. */
typedef struct board {
    pawl_entity maps[2];
    uint32_t count;
    piece pieces[MAX_PIECES];
} board;

typedef enum move_kind {
    MOVE_READ,      /* a part of the entity */
    MOVE_ARCHETYPE, /* of the entity */
    MOVE_FIND,      /* the key `value.first` */
    MOVE_COUNT_KEY, /* the pieces with that key */
    MOVE_RANGE,     /* the keys from `value.first` to `value.second`, in order */
    MOVE_BOX,       /* within `reach` of `value` on each axis, in the map */
    MOVE_RADIUS,
    MOVE_NEAREST,
    MOVE_REALM,
    MOVE_COUNT,     /* the pieces whose Extra's first is at least `value.first` */
    MOVE_SCAN,      /* a part of all pieces */
    MOVE_PREDICATE, /* the pieces with a Stock whose Extra's first is odd */
    MOVE_WRITE,
    MOVE_WRITE_IN_COLUMN,
    MOVE_ENABLE,
    MOVE_DISABLE,
    MOVE_TELEPORT,
    MOVE_SPAWN, /* with `value` in every part; playing it sets `entity` */
    MOVE_DESTROY,
    MOVE_KINDS
} move_kind;

typedef struct move {
    move_kind kind;
    pawl_entity entity;
    uint32_t part;
    pair value;
    pawl_entity map;
    pawl_entity owner;
    int32_t reach;
    uint32_t limit;
    bool descending;
    bool no_index;
    bool counts; /* an area's pieces, without reading them */
} move;

/* Opens the database, and gives an empty board with its maps. Extra has a storage mode of its
 * own. */
void open_board(fixture *test, pawl_storage storage, pawl_storage extra_storage, board *model);

/* Makes the move, and gives a digest of all that it learnt. A missing entity or a disabled part is
 * an outcome, and no failure. */
pawl_status play_move(pawl_txn *txn, move *made, uint64_t *outcome);
/* Makes a move that has been played in the model, and returns the outcome that it should have. */
uint64_t model_move(board *model, const move *made);
/* Does both, and fails unless they agree. */
pawl_status check_move(pawl_txn *txn, board *model, move made);
/* Fails unless scans, the index and the grid all show the model. */
pawl_status check_board(pawl_txn *txn, board *model);

/* A move of a kind from `first` to `last`, mostly on the model's pieces. */
move random_move(dice *random, const board *model, move_kind first, move_kind last);
/* Commits so many random pieces. */
void fill_board(fixture *test, board *model, uint32_t count);

/* Null if it is not alive. */
piece *piece_of(board *model, pawl_entity entity);
/* Gives the transaction something to commit. */
pawl_status spawn_receipt(pawl_txn *txn);

#endif
