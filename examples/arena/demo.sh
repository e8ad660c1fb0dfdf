#!/usr/bin/env bash
# Runs the arena, kills it with SIGKILL, resumes it and shows what survived.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/pawl-arena ]]; then
  echo "usage: demo.sh BIN_DIR    (the folder that holds pawl-arena)" >&2
  exit 2
fi
arena=$1/pawl-arena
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
