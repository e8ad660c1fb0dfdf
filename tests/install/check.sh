#!/usr/bin/env bash
# Takes Pawl into a game in every way that docs/start/installing.md offers, outside the checkout.
# Nothing is installed on the system. Run it with ./dev install-check.
# shellcheck disable=SC2317 # the checks are called by a computed name
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath "${1:?usage: check.sh BUILD_DIR [CHECK...]}")
checks=("${@:2}")
((${#checks[@]} > 0)) || checks=(pkgconfig define package net soname tools deb fetch optional)
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
libdir=$(sed -n 's/^CMAKE_INSTALL_LIBDIR:PATH=//p' "$build/CMakeCache.txt")

work=$(mktemp -d "${TMPDIR:-/tmp}/pawl-install.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
unset CFLAGS CXXFLAGS LDFLAGS CMAKE_BUILD_TYPE LD_LIBRARY_PATH

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# expect PATTERN COMMAND...: the command succeeds, and a line of its output matches.
expect() {
    local output
    output=$("${@:2}") || fail "${*:2}"
    grep -qE -- "$1" <<<"$output" || fail "${*:2} printed nothing like \"$1\", but: $output"
}

# refused PATTERN COMMAND...: the command fails, and says why.
refused() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded"
    expect "$1" echo "$output"
}

# Runs a build of hello.c twice on a new world, which it leaves in world/.
sail() {
    rm -rf world
    expect '^tick 4: 8 miles' "$@" world
    expect '^tick 9: 18 miles' "$@" world
}

# The soname has the major and the minor version.
is_shared() {
    [[ $(readelf -d "$1") == *"[libpawl.so.${version%.*}]"* ]]
}

# configure_game FOLDER [CMAKE OPTIONS]
configure_game() {
    cmake -S game -B "$1" -DGAME_LANGUAGE=C "${@:2}"
}

build_game() {
    configure_game "$@"
    cmake --build "$1" --parallel "${PAWL_JOBS:-$(nproc)}"
    ! is_shared "$1/game" || fail "pawl::pawl is not static"
    is_shared "$1/game-shared" || fail "pawl::shared lacks the soname"
    # The headers' folder is all that Pawl may add to the game's command line.
    expect '"command": "[^ ]+ +(-I|-isystem )[^ ]+/include +-o [^ ]+ -c [^ ]+",$' \
        grep -F 'game.dir/' "$1/compile_commands.json"
}

# ---- The checks. The first six take the prefix to look at. ----

check_pkgconfig() {
    export PKG_CONFIG_PATH=$1/$libdir/pkgconfig
    expect "^$version\$" pkg-config --modversion pawl
    # shellcheck disable=SC2046 # pkg-config prints a list of options
    {
        cc game/hello.c -o hello-shared $(pkg-config --cflags --libs pawl)
        cc game/hello.c -o hello-static -static $(pkg-config --static --cflags --libs pawl)
    }
    is_shared hello-shared || fail "libpawl.so lacks the soname"
    sail env LD_LIBRARY_PATH="$1/$libdir" ./hello-shared
    sail ./hello-static
}

# Strict C17 and C++17 must take the macros without a warning, and make the same schema of them.
check_define() {
    local source=$root/tests/install/define.c flags step=0 compiler
    local strict=(-pedantic-errors -Wall -Wextra -Wconversion -Wshadow -Wundef -Werror)
    local compilers=('cc -std=c17' 'c++ -std=c++17 -xc++')
    ! command -v clang++ || compilers+=('clang -std=c17' 'clang++ -std=c++17 -xc++')
    read -ra flags < <(PKG_CONFIG_PATH=$1/$libdir/pkgconfig pkg-config --cflags --libs pawl)
    printf '#include <pawl/pawl.h>\nPAWL_DEFINE(Chat, PAWL_LIST(pawl_string, lines));\n' >texts.c
    for compiler in "${compilers[@]}" "${compilers[0]}"; do
        $compiler "${strict[@]}" "$source" -o define "${flags[@]}" -Wl,-rpath,"$1/$libdir"
        step=$((step + 1))
        expect "^step $step of 60 at y = 2\$" ./define heroes
        refused 'cannot hold unbounded' $compiler -fsyntax-only "${flags[@]}" texts.c
    done
}

check_package() {
    local options=(-G Ninja -DCMAKE_PREFIX_PATH="$1")
    rm -rf found
    build_game found "${options[@]}" -DGAME_WANTS="${version%.*}"
    expect "=$1/" grep '^pawl_DIR' found/CMakeCache.txt
    sail found/game
    sail found/game-shared
    # What the manual of 0.1 tells a game to ask for.
    configure_game found -DGAME_WANTS=0.1
    refused 'requested version' configure_game found -DGAME_WANTS=0.999
    refused 'liblmdb-dev' configure_game found "${options[@]}" -DGAME_WANTS= -DPAWL_LMDB_LIBRARY=OFF
}

check_net() {
    local sources=$root/tests/install/net program
    export PKG_CONFIG_PATH=$1/$libdir/pkgconfig
    cmake -S "$sources" -B net -G Ninja -DCMAKE_PREFIX_PATH="$1"
    cmake --build net
    # shellcheck disable=SC2046 # pkg-config prints a list of options
    cc "$sources/greet.c" -o net/greet-pc $(pkg-config --cflags --libs pawl-server pawl-client) \
        -Wl,-rpath,"$1/$libdir"
    for program in greet greet-shared greet-pc; do
        expect 'goodbye: not admitted$' "net/$program" "$program-world"
    done
    ! readelf -d "$1/$libdir/libpawl_client.so" | grep -E 'NEEDED.*(pawl|lmdb|uv)' ||
        fail "the client needs the engine or libuv"
    refused 'libuv1-dev' cmake -S "$sources" -B net -DPAWL_UV_LIBRARY=OFF
    cmake -S "$sources" -B net -DGAME_IS_CLIENT=ON -DPAWL_LMDB_LIBRARY=OFF
}

# A program that was linked against 0.1, whose sonames ended in .so.0, gets none of these libraries.
check_soname() {
    local name
    mkdir old
    for name in pawl pawl_server pawl_client; do
        expect "SONAME.*\[lib$name\.so\.${version%.*}\]" readelf -d "$1/$libdir/lib$name.so"
        cc -xc - -shared -Wl,-soname,"lib$name.so.0" -o "old/lib$name.so.0" <<<'int of_0_1;'
        cc -xc - -xnone -Wl,--no-as-needed "old/lib$name.so.0" -o old/game <<<'int main(void) {}'
        LD_LIBRARY_PATH=old old/game
        # Where the system still has 0.1 installed, the program would load that.
        if ! old/game 2>/dev/null; then
            refused "lib$name.so.0: cannot open" env LD_LIBRARY_PATH="$1/$libdir" old/game
        fi
        [[ ! -e $1/$libdir/lib$name.so.0 ]] || fail "lib$name.so.0 is installed"
    done
}

check_tools() {
    local pawl=$1/bin/pawl
    sail "$build/bin/pawl-hello"
    "$pawl" check world
    expect '"miles": ?18' "$pawl" sql world 'SELECT miles FROM Voyage' --format json
    expect '^18' sqlite3 :memory: ".load $1/$libdir/pawl/pawl_sqlite" \
        "SELECT pawl_attach('world')" 'SELECT miles FROM Voyage'
    expect 'backup' man -M "$1/share/man" pawl
    expect '^#compdef pawl$' head -n 1 "$1/share/zsh/site-functions/_pawl"
    # shellcheck disable=SC2016 # for the inner shell
    expect '^backup ?$' bash -c '
        source "$1"
        COMP_LINE="pawl bac" COMP_POINT=8 COMP_WORDS=(pawl bac) COMP_CWORD=1
        "$(complete -p pawl | sed "s/.*-F \([^ ]*\).*/\1/")" pawl bac pawl
        printf "%s\n" "${COMPREPLY[@]}"' - "$1/share/bash-completion/completions/pawl"
}

check_deb() {
    local package
    (umask 077 && cpack --config "$build/CPackConfig.cmake" -B deb)
    ! dpkg-deb --contents deb/*.deb | grep -vE '^(.rw.r-.r-.|lrwxrwxrwx) root/root' ||
        fail "these files have the wrong mode or owner"
    for package in libc6 liblmdb0 liblmdb-dev liburing2 liburing-dev libxxhash-dev \
        liblz4-dev libutf8proc-dev libsqlite3-0 libedit2 libjansson4 libcsv3; do
        expect "(^| )$package(t64)?([ ,]|\$)" dpkg-deb --field deb/*.deb Depends
    done
    expect "^libpawl ${version%.*} pawl \(>= $version\), pawl \(<< " dpkg-deb --info deb/*.deb shlibs
    dpkg-deb --extract deb/*.deb unpacked
    check_pkgconfig "$work/unpacked/usr"
    check_package "$work/unpacked/usr"
    check_tools "$work/unpacked/usr"
}

check_fetch() {
    local git=(git -C repository -c user.name=check -c user.email= -c commit.gpgsign=false)
    git init --quiet --initial-branch=main repository
    # The files that a commit would hold, whether or not they are committed yet.
    git -C "$root" --git-dir="$work/repository/.git" --work-tree=. \
        ls-files -z --others --exclude-standard | tar -C "$root" --null -T - -c | tar -C repository -x
    "${git[@]}" add .
    "${git[@]}" commit --quiet --no-verify -m 'The working tree'

    build_game fetched-c -G 'Unix Makefiles' -DGAME_FETCHES="file://$work/repository"
    expect '^LMDB LZ4 URING UTF8PROC XXHASH$' \
        xargs < <(sed -n 's/^PAWL_\(.*\)_LIBRARY:.*/\1/p' fetched-c/CMakeCache.txt)
    sail fetched-c/game-shared
    sail fetched-c/game

    build_game fetched-cxx -G Ninja -DGAME_FETCHES="file://$work/repository" -DGAME_LANGUAGE=CXX
    expect '^10 ticks$' fetched-cxx/game world
    expect '^10 ticks$' fetched-cxx/game-shared world
}

# Without any one of the command's libraries there is a notice, and the library is still there.
check_optional() {
    local library targets
    for library in sqlite3 edit jansson csv; do
        cmake -S "$root" -B optional -G Ninja -U 'PAWL_*_LIBRARY' \
            -DPAWL_"${library^^}"_LIBRARY=OFF 2>&1 | tee notices
        expect "pawl command.*: $library is missing" cat notices
        targets=$(ninja -C optional -t targets all)
        [[ $targets == *lib/libpawl.a:* ]] || fail "the library needs $library"
        [[ $targets != *bin/pawl:* ]] || fail "the command is built without $library"
    done
    cmake -S "$root" -B optional -U 'PAWL_*_LIBRARY' -DPAWL_UV_LIBRARY=OFF 2>&1 | tee notices
    expect 'pawl_server: uv is missing' cat notices
    expect '^lib/libpawl_client.a:' ninja -C optional -t targets all
}

for check in "${checks[@]}"; do
    declare -F "check_$check" >/dev/null || fail "no check is named \"$check\"; see ./dev help"
done

mkdir game
cp "$root"/tests/install/{CMakeLists.txt,game.cpp} "$root/examples/hello.c" game
# Moved after installing, so that a path written into any file would be wrong.
cmake --install "$build" --prefix "$work/installed" >log
mv installed moved

status=0
for check in "${checks[@]}"; do
    start=$SECONDS
    # Not `if (...)`, inside which bash would ignore set -e.
    ("check_$check" "$work/moved") >log 2>&1 &
    if wait $!; then
        echo "install-check: $check passed in $((SECONDS - start)) s"
    else
        tail -n 40 log
        echo "install-check: $check FAILED"
        status=1
    fi
done
exit "$status"
