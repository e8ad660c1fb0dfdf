#include "audit.h"

#include <stdlib.h>

typedef struct {
    pawl_txn *txn;
    Books *books;
    Ledger ledger;
    bool *seen; /* by lot number */
} Audit;

static pawl_status require(bool holds, const char *otherwise) {
    return holds ? PAWL_OK : pawl_fail(PAWL_ABORTED, "audit: %s", otherwise);
}

static pawl_status tick_off(Audit *state, uint64_t number) {
    PAWL_TRY(require(number >= 1 && number <= state->ledger.lots_listed, "a lot was never listed"));
    PAWL_TRY(require(!state->seen[number], "a lot was settled twice"));
    state->seen[number] = true;
    return PAWL_OK;
}

static pawl_status count_wallets(Audit *state, pawl_run *run) {
    const Wallet *wallets = PAWL_COLUMN(run, Wallet);
    for (uint32_t i = 0; i < run->count; i++) {
        state->books->gold_in_wallets += wallets[i].gold;
    }
    return PAWL_OK;
}

static pawl_status count_holdings(Audit *state, pawl_run *run) {
    for (uint32_t i = 0; i < run->count; i++) {
        const pawl_query items = {
            PAWL_WHERE({"Item.holder", PAWL_EQ, pawl_link(run->entities[i])})};
        uint64_t count;
        PAWL_TRY(pawl_query_count(state->txn, &items, &count));
        state->books->items_held += count;
    }
    return PAWL_OK;
}

static pawl_status count_lots(Audit *state, pawl_run *run) {
    const Offer *offers = PAWL_COLUMN(run, Offer);
    for (uint32_t i = 0; i < run->count; i++) {
        Item item;
        PAWL_TRY(PAWL_READ(state->txn, offers[i].item, Item, &item));
        PAWL_TRY(require(item.holder.id == run->entities[i].id, "an item has left escrow"));
        PAWL_TRY(tick_off(state, offers[i].number));
        state->books->gold_in_escrow += offers[i].bid;
        state->books->lots_open++;
    }
    return PAWL_OK;
}

static pawl_status count_receipts(Audit *state, pawl_run *run) {
    const Outcome *outcomes = PAWL_COLUMN(run, Outcome);
    for (uint32_t i = 0; i < run->count; i++) {
        PAWL_TRY(tick_off(state, outcomes[i].number));
        state->books->lots_sold += outcomes[i].buyer.id != 0;
        state->books->lots_unsold += outcomes[i].buyer.id == 0;
    }
    return PAWL_OK;
}

/* After a failure the cursor ends with the transaction. */
static pawl_status each(Audit *state, const pawl_query *query,
                        pawl_status (*visit)(Audit *state, pawl_run *run)) {
    pawl_cursor *cursor;
    PAWL_TRY(pawl_cursor_open(state->txn, query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        PAWL_TRY(visit(state, run));
    }
    return pawl_cursor_close(cursor);
}

static pawl_status balance(Audit *state, pawl_entity house) {
    PAWL_TRY(PAWL_READ(state->txn, house, Ledger, &state->ledger));
    state->seen = calloc(state->ledger.lots_listed + 1, sizeof(bool));
    if (state->seen == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "audit: out of memory");
    }
    PAWL_TRY(each(state, &(pawl_query){.reads = "Wallet"}, count_wallets));
    PAWL_TRY(each(state, &(pawl_query){.archetype = "Trader"}, count_holdings));
    PAWL_TRY(each(state, &(pawl_query){.reads = "Offer"}, count_lots));
    PAWL_TRY(each(state, &(pawl_query){.reads = "Outcome"}, count_receipts));

    const Books *books = state->books;
    const Ledger *ledger = &state->ledger;
    PAWL_TRY(require(books->gold_in_wallets + books->gold_in_escrow == ledger->gold_minted,
                     "gold was made or lost"));
    PAWL_TRY(require(books->items_held + books->lots_open == ledger->items_minted,
                     "an item was made or lost"));
    return require(books->lots_open + books->lots_sold + books->lots_unsold == ledger->lots_listed,
                   "a lot is neither open nor settled");
}

pawl_status audit(const Market *market, Books *books) {
    *books = (Books){0};
    Audit state = {.books = books};
    PAWL_TRY(pawl_txn_begin(market->db, &(pawl_txn_options){.read_only = true}, &state.txn));
    const pawl_status status = balance(&state, market->house);
    pawl_txn_rollback(state.txn);
    free(state.seen);
    return status;
}
