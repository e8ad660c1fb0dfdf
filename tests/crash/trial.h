/* One database's life on a simulated machine, under a seeded workload and beside its model. */
#ifndef PAWL_TESTS_CRASH_TRIAL_H
#define PAWL_TESTS_CRASH_TRIAL_H

#include "machine.h"
#include "model.h"
#include "verdict.h"

/* A transaction, and what the model will do if it commits. */
typedef struct draft {
    pawl_txn *txn;
    bool in_place; /* its discipline */
    world view;
    change_list changes;
    change_list commands;
} draft;

typedef enum expectation { EXPECT_EITHER, EXPECT_YES, EXPECT_NO } expectation;

/* The workload's systems, in the order of their turns. */
typedef enum system_number {
    CLERK,
    BREEDER,
    MOVER,
    PAINTER,
    PACER,
    HERALD,
    NOTARY,
    LISTENER,
    ALARMS,
    BANKER,
    LOADER,
    COURIER,
    LAST,
    SYSTEMS
} system_number;

/* A system's `user`. */
typedef struct system_user {
    struct trial *run;
    const char *name;
    system_number number;
} system_user;

typedef struct trial {
    machine host;
    model expected;
    uint64_t seed;
    dice random;
    pawl_options options;
    pawl_runtime_options runtime_options;
    size_t cache_pieces; /* of the checkpointer */
    uint32_t population; /* that the workload drifts towards */
    bool only_fences;    /* nothing else seals, and a tick follows from its number alone */
    uint32_t tolerated_holes;

    uint32_t edition;       /* of the schema, at the last open that succeeded */
    bool migrates;          /* the next open declares the edition after it */
    bool may_have_migrated; /* one that did has failed since */
    pawl_recovery recovery;
    size_t commands_recovered; /* that were queued at the seal which the open found */
    uint64_t rows_moved;       /* by the fences that the model knows of */

    pawl_db *db;
    pawl_runtime *runtime;
    pawl_txn *reader;     /* a long snapshot */
    uint64_t group_tsn;   /* the last Group commit */
    uint64_t outside_tsn; /* the last commit that was not the runtime's */
    expectation created;
    expectation clean;
    bool after_failed_open;
    world found;

    draft own;  /* the application's, or a side-transaction */
    draft tick; /* the running system's */
    system_user systems[SYSTEMS];
    pawl_queue *news;
    uint32_t next_turn;
    uint32_t lost_runs; /* a bit for each system whose failure is still to be reported */
    bool is_ticking;
    bool is_finishing; /* a cut tick */
    bool is_doomed;    /* the running system fails once it has written */
    bool owes_fence;   /* the last tick's was not logged */
    bool fence_has_failed;
    int64_t delta_ns;
    pawl_durability seal_owed; /* by the system that ran last */
    bool timers_ran;

} trial;

/* ---- trial.c ---- */

void trial_open(trial *run, const file_path *parent, uint64_t seed);
void trial_close(trial *run);

/* Whether the call succeeded. A failure that no fault explains is a violation. */
bool trial_accepts(trial *run, pawl_status status);
pawl_db_stats trial_stats(const trial *run);

/* Opens the database under that fault and checks it against the model. False if the fault made the
 * open fail. */
bool trial_start(trial *run, fault planned);
/* Tells the model of the commits that end a tick: the commands', and that of closing realms. Of a
 * fence that failed, only of those that were made. */
void trial_note_tick_end(trial *run, bool has_failed);
/* Tells the model of a tick's logged fence, which is a commit too if it has moved rows. */
void trial_note_fence(trial *run);
/* Compares the open database with the model, and returns a hash of its state and order. */
uint64_t trial_check(trial *run);
/* Both end the process. The disk keeps its cache until disk_lose_power. */
void trial_kill(trial *run);
void trial_shut_down(trial *run);

/* ---- actions.c ---- */

/* Does that many random things, or fewer if the machine crashes. */
void trial_act(trial *run, uint32_t count);
void trial_fence(trial *run);
void trial_checkpoint(trial *run);

/* ---- drafts.c ---- */

void draft_begin(trial *run, draft *next, pawl_txn *txn, bool in_place);
/* These stop at the first failure, and return it. */
pawl_status draft_write(trial *run, draft *next, pawl_entity entity, part which, int64_t number);
pawl_status draft_spawn(trial *run, draft *next, kind which);
pawl_status draft_destroy(draft *next, thing subject);
pawl_status draft_random_changes(trial *run, draft *next);
void draft_random_commands(trial *run, draft *next, pawl_commands *commands);
/* Makes changes, and commands unless that is null, under nested savepoints. Most are rolled back.
 */
void draft_detour(trial *run, draft *next, pawl_commands *commands);
/* Null if no entity has that component enabled. */
const thing *draft_pick(trial *run, const draft *next, part which);

/* These are for `own`: a transaction of the application, or with a context a side-transaction. */
bool own_begin(trial *run, pawl_context *context, pawl_txn_options options);
void own_commit(trial *run, pawl_durability durability);
pawl_txn_options own_random_options(trial *run);
/* Whether the commands of a cut tick wait for its finish, or for a write from outside. */
bool has_cut_commands(const trial *run);
void own_random_transaction(trial *run, pawl_context *context);

/* ---- systems.c ---- */

/* Attaches a runtime if there is none. */
void trial_step(trial *run);
void trial_detach(trial *run);

#endif
