/* A game ships only its latest schema. This one keeps both, so that it can show the migration. */
#include "schema.h"

/* ---- Version 1: gold is called coins, and selling is free. ---- */

PAWL_DEFINE(OldWallet, (int64_t, coins));
static const pawl_component components_1[] = {
    PAWL_DEFINED(Ledger), PAWL_COMPONENT(Wallet, PAWL_VERSIONED, OldWallet_fields),
    PAWL_DEFINED(Item), PAWL_DEFINED(Offer), PAWL_DEFINED(Outcome)};
static const pawl_archetype archetypes_1[] = {
    PAWL_ARCHETYPE("House", "Ledger"), PAWL_ARCHETYPE("Trader", "Wallet"),
    PAWL_ARCHETYPE("Goods", "Item"), PAWL_ARCHETYPE("Lot", "Offer"),
    PAWL_ARCHETYPE("Receipt", "Outcome")};

/* ---- Version 2: lots have a fee, and the house a wallet to put it in. ---- */

static const pawl_component components_2[] = {PAWL_DEFINED(Ledger),  PAWL_DEFINED(Wallet),
                                              PAWL_DEFINED(Item),    PAWL_DEFINED(Offer),
                                              PAWL_DEFINED(Outcome), PAWL_DEFINED(Fee)};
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
