#!/usr/bin/env bash
# Kills the auction house in mid-bidding, lets its lots end, and reopens it under schema 2.
# SQL checks the result, apart from the example's own audit. Usage: auction.sh BIN_DIR
set -euo pipefail

auction=$1/pawl-auction
pawl=$1/pawl
work=$(mktemp -d)
world=$work/world
trap 'rm -rf "$work"' EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

value() {
    "$pawl" sql "$world" --format csv "SELECT $1" | tail -n 1 | tr -d '\r'
}

# expect WHAT CONDITION
expect() {
    [[ $(value "$2") == 1 ]] || fail "$1: $2"
}

# refused MESSAGE ARGUMENT...
refused() {
    local status=0
    "$auction" "${@:2}" >"$work/refusal" 2>&1 || status=$?
    ((status == 1 || status == 2)) || fail "status $status from ${*:2}"
    grep -q -- "$1" "$work/refusal" || fail "no \"$1\" in: $(cat "$work/refusal")"
}

# A kill that finds no gold in escrow would prove little, so a slow machine gets longer.
"$auction" "$world" --schema 1 --seconds 0
for delay in 0.6 1 2 4 8 never; do
    [[ $delay != never ]] || fail "no kill found both a sale and an open bid"
    "$auction" "$world" --schema 1 --seconds 20 --lot-ms 300 &
    sleep "$delay"
    kill -9 $!
    status=0
    wait $! 2>/dev/null || status=$?
    ((status == 137)) || fail "the server ended by itself, with status $status"
    [[ $(value "(SELECT sum(price) FROM Outcome) AND (SELECT sum(bid) FROM Offer)") != 1 ]] || break
done

expect "gold at the kill" \
    "(SELECT sum(coins) FROM Wallet) + (SELECT sum(bid) FROM Offer) = gold_minted FROM Ledger"
listed=$(value "lots_listed FROM Ledger")
fees=$(value "sum(bid * 2 / 100) FROM Offer")
owed=$(value "group_concat(printf('(%d; %d; %d; %d)', number, bidder, bid, item), ';') FROM Offer")
owed="(VALUES ${owed//;/,})"
owed=${owed//\"/}

sleep 0.3
# The second run must find nothing left to settle.
for _ in 1 2; do
    "$auction" "$world" --schema 2 --seconds 0
    expect "every lot has ended" "count(*) = 0 FROM Offer"
    expect "each lot settled once" "count(*) = $listed AND count(DISTINCT number) = $listed
        AND min(number) = 1 AND max(number) = $listed FROM Outcome"
    expect "the highest bids won" "count(*) = 0 FROM $owed JOIN Outcome ON number = column1
        JOIN Item ON Item.id = column4
        WHERE buyer != column2 OR price != column3 OR (buyer != 0 AND holder != buyer)"
    expect "gold" "(SELECT sum(gold) FROM Wallet) = gold_minted FROM Ledger"
    expect "items" "(SELECT count(*) FROM Item JOIN Trader ON holder = Trader.id) = items_minted
        FROM Ledger"
    expect "the migrated lots paid their fee" "Wallet_gold = $fees FROM House"
done

refused "schema_version 2" "$world" --schema 1
refused "from 1 to 2" "$world" --schema 3
"$auction" "$world" --seconds 1 --lot-ms 100
expect "trade goes on under schema 2" "lots_listed > $listed FROM Ledger"

# tampered MESSAGE STATEMENT: the example's own audit notices.
tampered() {
    rm -rf "$work/copy"
    cp -r "$world" "$work/copy"
    "$pawl" sql "$work/copy" --write "$2" >/dev/null
    refused "$1" "$work/copy" --seconds 0
}
tampered "gold was made or lost" "UPDATE House SET Wallet_gold = Wallet_gold + 1"
tampered "item was made or lost" "UPDATE Ledger SET items_minted = items_minted + 1"
tampered "settled twice" "INSERT INTO Receipt (Outcome_number) VALUES (1)"
tampered "neither open nor settled" "DELETE FROM Receipt WHERE Outcome_number = 1"
