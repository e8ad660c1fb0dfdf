#!/usr/bin/env bash
# Shows that the crash suite can fail: takes one safeguard at a time out of a copy of the source,
# and expects a violation. Arguments choose among the removals; without any, all of them run.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
worlds=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
trap 'rm -rf "$work" "$worlds"' EXIT
source_copy=$work/source
chosen=" $* "
shown=0

die() {
    printf 'removals: %s\n' "$*" >&2
    exit 1
}

build() {
    cmake --build "$work/build" --parallel "${PAWL_JOBS:-$(nproc)}" --target pawl-crash \
        >"$work/build.log" 2>&1 || die "the copy does not build: $(tail -n 20 "$work/build.log")"
}

# A failing run leaves its files, so they go where the trap removes them.
run_suite() {
    TMPDIR=$worlds "$work/build/bin/pawl-crash" "$1" --seeds 40 >"$work/run.log" 2>&1
}

# remove NAME MODE FILE TEXT REPLACEMENT
remove() {
    local name=$1 mode=$2 file=$source_copy/$3 text=$4 replacement=$5 whole
    [[ $chosen == "  " || $chosen == *" $name "* ]] || return 0
    whole=$(<"$file")
    [[ $whole == *"$text"* && ${whole#*"$text"} != *"$text"* ]] ||
        die "$name no longer applies: $3 must hold this exactly once: $text"
    printf '%s\n' "${whole/"$text"/"$replacement"}" >"$file"
    build
    if run_suite "$mode" || ! grep -q '^VIOLATION' "$work/run.log"; then
        die "the suite found no violation without $name: $(cat "$work/run.log")"
    fi
    printf 'Without %s:\n%s\n\n' "$name" "$(cat "$work/run.log")"
    printf '%s\n' "$whole" >"$file"
    shown=$((shown + 1))
}

mkdir "$source_copy"
tar -C "$root" --exclude=./build --exclude=./.git -cf - . | tar -C "$source_copy" -xf -
cmake -S "$source_copy" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=None -DPAWL_LTO=OFF \
    -DPAWL_BUILD_EXAMPLES=OFF -DPAWL_BUILD_BENCH=OFF -DPAWL_BUILD_CLI=OFF >/dev/null
build
for mode in power market camp syncs; do
    run_suite "$mode" || die "the suite fails with nothing removed: $(cat "$work/run.log")"
done

remove log-sync power wal/disk.c \
    'os->write_synced(os, log->writer, data + done, size - done, offset + done, &written)' \
    'os->write(os, log->log.file, data + done, written = size - done, offset + done)'
remove directory-sync power recovery/store/folder.c \
    'directory->os->sync(directory->os, directory->lock)' '0'
remove checksum power wal/reader.c \
    'header->payload_checksum == wal_payload_checksum(' 'true || wal_payload_checksum('
remove seal-rule power db/commit/commit.c \
    'return WAL_UNSEALED;' 'return WAL_SOON;'
remove conflict-check power db/commit/commit.c \
    'commit_validate(txn)' 'PAWL_OK'
remove move-record power db/tick/compaction.c \
    '{&moves[i].from, &moves[i].to}, 2' '{&moves[i].to}, 1'
remove dirty-page power db/storage/pager.c \
    'atomic_load(&resident->listed)' 'false'
remove unstored-page power db/storage/pager.c \
    'atomic_load(&resident->stored_at) > atomic_load(&pager->stored)' 'pager == NULL'
remove migrated-commands power recovery/migrate/copy.c \
    'registers[REGISTER_COMMAND_BYTES] = copying->declared.size' 'registers[REGISTER_COMMAND_BYTES] = 0'
remove seal-agenda power db/commit/seal.c \
    'journal_prepare(&sealer->agenda, takes_turns(sealer))' '0'
remove cut-registers power db/commit/seal.c \
    'REGISTER_CUT_DELTA, (uint64_t)sealer->delta_ns' 'REGISTER_CUT_DELTA, 0'
remove turn-with-commit power ecs/run/context.c \
    'execution_set_turn(running, outcome->reached);' ''
remove side-turn power db/commit/commit.c \
    'txn->parent->turn != NULL' 'false'
remove stored-events power ecs/run/context.c \
    'db_note_events(running->db);' ''
remove stored-clocks power ecs/tick/tick.c \
    'resume_store_clocks(runtime, runner->tick.time_ns);' ''
remove failed-run power ecs/run/execute.c \
    'status = execution_commit(running, status, row->skip' \
    'status = execution_commit(running, PAWL_OK, row->skip'
remove cut-commands power recovery/open/open.c \
    'atomic_store(&db->ticker.has_cut_commands, true);' ''
remove chain-restart power wal/wal.c \
    'log->must_restart = work > 0;' ''
remove checkpoint-restart power wal/wal.c \
    'log->must_restart = true;' ''
remove awaited-reads market db/api/transactions.c \
    'awaits = awaits && vouches_for_reads(txn);' 'awaits = false;'
remove claim market db/api/runtime_commands.c \
    'is_gone || facts.is_destroyed' 'is_gone'
remove reserved-keys market db/api/runtime_commands.c \
    'facts.holder.id == 0 && (holder.id == 0 || facts.is_destroyed)' 'true'
remove stray-clients market ecs/clients/roster.c \
    'roster->has_strays |= !has_left;' ''
remove stored-listener market ecs/clients/listeners.c \
    '*db_change_note(roster->db, listener->note) = note_of(running, listener);' ''
remove stored-waits market ecs/tick/resume.c \
    'owner != NULL && owner->plan->declared.fire != NULL' 'false'
remove migrated-departures camp recovery/migrate/copy.c \
    'transitions_are_affected(plan, &agenda)' 'false'
remove patched-contents camp recovery/load/loader_heap.c \
    '!image_is_patched(' 'true || !image_is_patched('
remove stored-transitions camp db/commit/transitions.c \
    'committer->has_reported = agenda->has_new_events = true;' 'committer->has_reported = true;'
remove fdatasync syncs os/writer.c \
    'fdatasync(writer->descriptor) != 0' 'false'
remove ring-sync syncs os/writer.c \
    'rw_flags = RWF_DSYNC' 'rw_flags = 0'

((shown > 0 && ($# == 0 || shown == $#))) || die "not every one of these is a removal: $*"
printf 'The suite failed for each of %d removals.\n' "$shown"
