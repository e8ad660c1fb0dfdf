/* A game ships only its latest schema. This one keeps both, so that it can show the migration. */
#include "schema.h"

static const pawl_field ledger[] = {PAWL_FIELD(Ledger, gold_minted),
                                    PAWL_FIELD(Ledger, items_minted),
                                    PAWL_FIELD(Ledger, lots_listed)};
static const pawl_field item[] = {PAWL_FIELD_WITH(Item, holder, PAWL_INDEXED)};
static const pawl_field offer[] = {
    PAWL_FIELD(Offer, number), PAWL_FIELD_WITH(Offer, ends_ns, PAWL_INDEXED),
    PAWL_FIELD(Offer, seller), PAWL_FIELD(Offer, item),
    PAWL_FIELD(Offer, bidder), PAWL_FIELD(Offer, bid)};
static const pawl_field outcome[] = {PAWL_FIELD(Outcome, number), PAWL_FIELD(Outcome, buyer),
                                     PAWL_FIELD(Outcome, price)};

/* ---- Version 1: gold is called coins, and selling is free. ---- */

static const pawl_field wallet_1[] = {
    {.name = "coins", .type = PAWL_I64, .offset = offsetof(Wallet, gold), .size = sizeof(int64_t)}};
static const pawl_component components_1[] = {
    PAWL_COMPONENT(Ledger, PAWL_VERSIONED, ledger),
    PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet_1), PAWL_COMPONENT(Item, PAWL_VERSIONED, item),
    PAWL_COMPONENT(Offer, PAWL_VERSIONED, offer), PAWL_COMPONENT(Outcome, PAWL_VERSIONED, outcome)};
static const pawl_archetype archetypes_1[] = {
    PAWL_ARCHETYPE("House", "Ledger"), PAWL_ARCHETYPE("Trader", "Wallet"),
    PAWL_ARCHETYPE("Goods", "Item"), PAWL_ARCHETYPE("Lot", "Offer"),
    PAWL_ARCHETYPE("Receipt", "Outcome")};

/* ---- Version 2: lots have a fee, and the house a wallet to put it in. ---- */

static const pawl_field wallet[] = {PAWL_FIELD(Wallet, gold)};
static const pawl_field fee[] = {PAWL_FIELD(Fee, percent)};
static const pawl_component components_2[] = {PAWL_COMPONENT(Ledger, PAWL_VERSIONED, ledger),
                                              PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet),
                                              PAWL_COMPONENT(Item, PAWL_VERSIONED, item),
                                              PAWL_COMPONENT(Offer, PAWL_VERSIONED, offer),
                                              PAWL_COMPONENT(Outcome, PAWL_VERSIONED, outcome),
                                              PAWL_COMPONENT(Fee, PAWL_VERSIONED, fee)};
static const pawl_archetype archetypes_2[] = {
    PAWL_ARCHETYPE("House", "Ledger, Wallet"), PAWL_ARCHETYPE("Trader", "Wallet"),
    PAWL_ARCHETYPE("Goods", "Item"), PAWL_ARCHETYPE("Lot", "Offer, Fee"),
    PAWL_ARCHETYPE("Receipt", "Outcome")};

/* Without a default, a component that an archetype gains would start disabled. */
static const Wallet empty = {0};
static const Fee old_lots_fee = {.percent = 2};
static const pawl_change changes_2[] = {
    {.component = "Wallet", .field = "gold", .former_name = "coins"},
    {.archetype = "House", .component = "Wallet", PAWL_DEFAULT(&empty)},
    {.archetype = "Lot", .component = "Fee", PAWL_DEFAULT(&old_lots_fee)}};

pawl_options schema_options(uint32_t version) {
    if (version == 1) {
        return (pawl_options){.schema_version = 1, PAWL_SCHEMA(components_1, archetypes_1)};
    }
    return (pawl_options){.schema_version = 2,
                          PAWL_SCHEMA(components_2, archetypes_2),
                          .changes = changes_2,
                          .change_count = PAWL_COUNT(changes_2)};
}
