#!/usr/bin/env bash
# Runs the arena, kills it with SIGKILL, resumes it and queries what survived.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/pawl-arena || ! -x $1/pawl ]]; then
  echo "usage: demo.sh BIN_DIR    (the folder that holds pawl-arena and pawl)" >&2
  exit 2
fi
arena=$1/pawl-arena
pawl=$1/pawl
scratch=$(mktemp -d "${TMPDIR:-/tmp}/pawl-demo.XXXXXX")
server=

kill_server() {
  if [[ -n $server ]]; then
    kill -KILL "$server" 2>/dev/null || true
    wait "$server" 2>/dev/null || true
    server=
  fi
}
trap 'kill_server; rm -rf "$scratch"' EXIT

# field FILE EVENT NAME: a number from the last such event, or 0.
field() {
  local value
  value=$(sed -n "s/.*\"event\":\"$2\".*\"$3\":\([0-9]*\)[,}].*/\1/p" "$scratch/$1" | tail -n 1)
  echo "${value:-0}"
}

echo "1. A new world runs at 60 Hz for about three seconds."
: >"$scratch/killed"
"$arena" "$scratch/world" --json >"$scratch/killed" &
server=$!
until (($(field killed durable tick) >= 180)); do
  if ! kill -0 "$server" 2>/dev/null; then
    server=
    echo "The arena stopped by itself." >&2
    exit 1
  fi
  sleep 0.1
done
head -n 3 "$scratch/killed" | sed 's/^/   /'
echo "   ..."

kill_server
tail -n 1 "$scratch/killed" | sed 's/^/   /'
echo "2. SIGKILL: no warning, and no close."
ticks=$(field killed durable tick)
trades=$(field killed durable trades)
gold=$(field killed open gold)

echo "3. The same folder is opened again, and plays for another second."
"$arena" "$scratch/world" --json --ticks $((ticks + 60)) >"$scratch/resumed"
grep -v '"durable"' "$scratch/resumed" | sed 's/^/   /'
recovered_ticks=$(field resumed open tick)
recovered_trades=$(field resumed open trades)
recovered_gold=$(field resumed open gold)

echo
printf '   %-8s %18s %12s\n' "" "reported durable" recovered \
  ticks "$ticks" "$recovered_ticks" \
  trades "$trades" "$recovered_trades" \
  gold "$gold" "$recovered_gold"
echo
if ((recovered_ticks < ticks || recovered_trades < trades || recovered_gold != gold)); then
  echo "Something that was reported durable did not survive." >&2
  exit 1
fi
echo "Every reported tick and trade survived, and so did all the gold."

query() {
  echo
  echo "   \$ pawl sql world '$1'"
  "$pawl" sql "$scratch/world" "$1" | sed 's/^/   /'
}

echo
echo "4. SQL on the recovered world needs no game: who has the most gold, and is it all there?"
query 'SELECT id, Wallet_gold, Tally_kills FROM Player ORDER BY Wallet_gold DESC LIMIT 3'
query 'SELECT sum(gold) FROM Wallet'
if [[ $("$pawl" sql "$scratch/world" --format csv 'SELECT sum(gold) FROM Wallet' | tail -n 1) != "$gold" ]]; then
  echo "SQL does not find the $gold gold that the world began with." >&2
  exit 1
fi
