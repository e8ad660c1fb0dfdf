# Part of check.sh: puts Pawl's dependencies for another target under $sysroot, from Debian's
# packages. Nothing is installed on the system.
# shellcheck shell=bash disable=SC2154 # check.sh sets the folders

libraries=(liblmdb-dev liburing-dev libxxhash-dev liblz4-dev libutf8proc-dev libcsv-dev
    libcmocka-dev)

# private_apt ARCHITECTURE ARGUMENTS...: apt-get with lists, a cache and an empty set of installed
# packages of its own, all in the current folder.
private_apt() {
    mkdir -p lists/partial archives/partial
    touch status
    apt-get -qq -o Dir::State="$PWD" -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD" \
        -o APT::Architecture="$1" -o APT::Architectures="$1" -o APT::Sandbox::User="$(id -un)" \
        -o Debug::NoLocking=true "${@:2}"
}

# make_sysroot FUNCTION: runs it in an empty folder, unless the sysroot is complete.
make_sysroot() {
    [[ ! -e $sysroot/complete ]] || return 0
    rm -rf "$sysroot" "$folder/downloads"
    mkdir -p "$sysroot" "$folder/downloads"
    (
        cd "$folder/downloads"
        "$1"
    )
    rm -rf "$folder/downloads"
    touch "$sysroot/complete"
}

unpack_arm64_libraries() {
    local package
    private_apt arm64 update
    private_apt arm64 install --download-only --no-install-recommends "${libraries[@]}"
    for package in archives/*.deb; do
        # The cross compiler brings its own C library.
        [[ $package == archives/@(libc6|libc-dev|linux-libc|libgcc)* ]] ||
            dpkg-deb --extract "$package" "$sysroot"
    done
}

# musl_library NAME SOURCES AND OPTIONS...
musl_library() {
    musl-gcc -O2 -w -fPIC -shared -D_GNU_SOURCE -I"$sysroot/usr/include" "${@:2}" \
        -Wl,-soname,"lib$1.so" -o "$sysroot/usr/lib/lib$1.so"
}

fetch_sources() {
    local apt=("$(dpkg --print-architecture)" -o Dir::Etc::SourceList=/dev/null
        -o Dir::Etc::SourceParts="$PWD/sources")
    mkdir sources
    # The system's own repositories, asked for sources.
    cat /etc/apt/sources.list.d/debian.sources 2>/dev/null |
        sed 's/^Types:.*/Types: deb-src/' >sources/debian.sources || true
    sed -n 's/^deb /deb-src /p' /etc/apt/sources.list 2>/dev/null >sources/debian.list || true
    private_apt "${apt[@]}" update
    private_apt "${apt[@]}" source "${libraries[@]}" >/dev/null
}

# Debian has no libraries for musl, so these are compiled from its source packages.
build_musl_libraries() {
    local include=$sysroot/usr/include
    fetch_sources
    mkdir -p "$include" "$sysroot/usr/lib"
    ln -s /usr/include/{linux,asm-generic} "/usr/include/$(gcc -print-multiarch)/asm" "$include"
    cp lmdb-*/libraries/liblmdb/lmdb.h xxhash-*/xxhash.h lz4-*/lib/lz4.h utf8proc-*/utf8proc.h \
        libcsv-*/csv.h "$include"
    musl_library lmdb lmdb-*/libraries/liblmdb/{mdb,midl}.c
    musl_library xxhash xxhash-*/xxhash.c
    musl_library lz4 lz4-*/lib/lz4.c
    musl_library utf8proc utf8proc-*/utf8proc.c
    musl_library csv libcsv-*/libcsv.c
    (
        cd liburing-*/
        export CPATH=$include
        ./configure --cc=musl-gcc --prefix="$sysroot/usr"
        make -C src install prefix="$sysroot/usr" includedir="$include" \
            libdir="$sysroot/usr/lib" libdevdir="$sysroot/usr/lib"
    ) >/dev/null
    cmake -S cmocka-*/ -B cmocka -G Ninja -DCMAKE_C_COMPILER=musl-gcc -DWITH_EXAMPLES=OFF \
        -DCMAKE_INSTALL_PREFIX="$sysroot/usr" -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
    cmake --build cmocka --target install >/dev/null
}
