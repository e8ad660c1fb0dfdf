#!/usr/bin/env bash
# Runs a game on file systems that only root can mount. Usage: mounts.sh BIN_FOLDER
set -euo pipefail

# The mounts stay in a namespace of their own, and end with it.
[[ ${2:-} == inside ]] || exec unshare --mount bash "$0" "$1" inside
bin=$1
work=$(mktemp -d)
mount -t tmpfs none "$work"
trap 'umount --lazy "$work" && rmdir "$work"' EXIT

die() {
    printf 'mounts: %s\n' "$*" >&2
    exit 1
}

mkdir -p "$work/tree/world" "$work/read-only" "$work/btrfs"
mksquashfs "$work/tree" "$work/read-only.img" -quiet -no-progress >/dev/null
mount -o loop,ro "$work/read-only.img" "$work/read-only"
mount -t tmpfs none "$work/read-only/world"
"$bin/pawl-hello" "$work/read-only/world" >/dev/null || die "no world on a read-only parent"
echo "A world can be created at the root of a mount on a read-only parent."

truncate -s 128M "$work/btrfs.img"
mkfs.btrfs --quiet --mixed "$work/btrfs.img" >/dev/null
mount -o loop "$work/btrfs.img" "$work/btrfs"
"$bin/pawl-hello" "$work/btrfs/world" >/dev/null
# btrfs finds a little more room after each of its own commits, so one filling is not enough.
status=0
for ((round = 0; round < 50 && status == 0; round++)); do
    for block in 1M 4K; do
        dd if=/dev/zero of="$work/btrfs/filler-$round-$block" bs=$block 2>/dev/null || true
    done
    "$bin/pawl-hello" "$work/btrfs/world" >/dev/null 2>"$work/error" || status=$?
done
((status == 1)) && grep -q 'No space left' "$work/error" ||
    die "on a full btrfs the game ended with status $status: $(cat "$work/error")"
rm "$work"/btrfs/filler-*
sync -f "$work/btrfs"
"$bin/pawl-hello" "$work/btrfs/world" >/dev/null || die "the world did not survive a full btrfs"
echo "A full btrfs gives an error and no signal, and the world goes on once there is room."
