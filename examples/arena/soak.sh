#!/usr/bin/env bash
# Runs the arena at 60 Hz, and fails unless its memory, its log and its store level off.
set -euo pipefail

intervals=15
# The peak of the last third may exceed that of the middle third by this much.
allowed_percent=5

if (($# < 2)) || [[ ! -x $1/pawl-arena || ! $2 =~ ^[1-9][0-9]*$ ]] || (($2 < intervals)); then
  echo "usage: soak.sh BIN_DIR SECONDS [ARENA OPTIONS]    (at least $intervals seconds)" >&2
  exit 2
fi
arena=$1/pawl-arena
interval_seconds=$(($2 / intervals))
shift 2
# Unlike /tmp, /var/tmp is on a disk by convention.
scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/pawl-soak.XXXXXX")
server=
trap '[[ -z $server ]] || kill -KILL "$server" 2>/dev/null; rm -rf "$scratch"' EXIT

die() {
  echo "$*" >&2
  exit 1
}

durable_tick() {
  tail -n 2 "$scratch/events" | sed -n 's/.*"tick":\([0-9]*\)[,}].*/\1/p' | tail -n 1
}

# Prints the KiB of anonymous resident memory, of the log and of the store.
sample() {
  awk '$1 == "RssAnon:" { print $2 }' "/proc/$server/status" 2>/dev/null
  du -k --apparent-size "$scratch/world/pawl.log" "$scratch/world/data.mdb" | cut -f 1
}

"$arena" "$scratch/world" --json --hz 60 "$@" >"$scratch/events" &
server=$!
until [[ -s $scratch/events ]]; do
  kill -0 "$server" 2>/dev/null || die "The arena did not start."
  sleep 0.1
done

kinds=(memory log store)
third_peaks=() # three kinds for each third of the run
last_tick=0
SECONDS=0
printf '%8s %10s %12s %12s %12s\n' seconds ticks "memory KiB" "log KiB" "store KiB"
for ((interval = 0; interval < intervals; interval++)); do
  peaks=(0 0 0)
  while ((SECONDS < (interval + 1) * interval_seconds)); do
    sleep 1
    mapfile -t sizes < <(sample)
    ((${#sizes[@]} == 3)) || die "The arena stopped by itself."
    for kind in 0 1 2; do
      slot=$((interval * 3 / intervals * 3 + kind))
      ((sizes[kind] <= peaks[kind])) || peaks[kind]=${sizes[kind]}
      ((sizes[kind] <= third_peaks[slot])) || third_peaks[slot]=${sizes[kind]}
    done
  done
  tick=$(durable_tick)
  printf '%8d %10d %12d %12d %12d\n' "$SECONDS" "$tick" "${peaks[@]}"
  # A world that hangs is level too.
  ((interval_seconds < 3 || tick > last_tick)) || die "No tick became durable in this interval."
  last_tick=$tick
done

kill -TERM "$server"
wait "$server" || die "The arena did not close its world."
server=

status=0
for kind in 0 1 2; do
  middle=${third_peaks[3 + kind]} last=${third_peaks[6 + kind]} verdict=level
  if ((last * 100 > middle * (100 + allowed_percent))); then
    verdict=GROWING status=1
  fi
  echo "${kinds[kind]}: $verdict, at most $middle KiB in the middle third and $last KiB in the last"
done
exit "$status"
