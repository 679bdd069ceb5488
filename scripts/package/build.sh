# shellcheck shell=bash
# Builds ckptrace for any CPU and glibc 2.17, for package.sh to source. What is missing goes into CKPTRACE_TOOLS.

tools=${CKPTRACE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ckptrace-package}
glibc=2.17

fail() {
    echo "package.sh: $*" >&2
    exit 1
}

# has_rust_for CPU...
has_rust_for() {
    local cpu
    for cpu; do
        [[ -d $(rustc --print target-libdir --target "$cpu-unknown-linux-gnu" 2>/dev/null) ]] || return
    done
}

# get_tools CPU...: puts on PATH a Rust for these CPUs, and zig, which links for an old glibc.
get_tools() {
    command -v readelf >/dev/null || fail "needs readelf, from binutils"
    if [[ ! -x $tools/packaging/bin/cargo-zigbuild ]]; then
        python3 -m venv "$tools/packaging" >&2 || fail "needs Python 3 with venv"
    fi
    "$tools/packaging/bin/pip" install -q --disable-pip-version-check -r "${parts:?}/requirements.txt" >&2
    PATH=$tools/packaging/bin:$PATH

    local targets=("${@/%/-unknown-linux-gnu}") oldest
    has_rust_for "$@" && return
    if command -v micromamba >/dev/null; then
        oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "${repository:?}/Cargo.toml")
        PATH=$tools/rust-$oldest/bin:$PATH
        has_rust_for "$@" || micromamba create -qy -p "$tools/rust-$oldest" -c conda-forge \
            "rust=$oldest" rust-std-{x86_64,aarch64}-unknown-linux-gnu >&2
    else
        rustup target add "${targets[@]}" >&2 || fail "needs Rust for ${targets[*]}: install rustup or micromamba"
    fi
}

# build CPU: prints the path of the binary.
build() {
    local target=$1-unknown-linux-gnu built=${CARGO_TARGET_DIR:-$repository/target}/portable newest
    # The builder's own flags, such as one for this machine's CPU, must not reach other people's.
    env -u RUSTFLAGS -u CARGO_ENCODED_RUSTFLAGS CARGO_PROFILE_RELEASE_STRIP=true \
        cargo zigbuild --locked --release --manifest-path "$repository/analyzer/Cargo.toml" --bin ckptrace \
        --target "$target.$glibc" --target-dir "$built" >&2 || exit
    newest=$(readelf --version-info "$built/$target/release/ckptrace" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
    [[ $newest == "GLIBC_$glibc" ]] || fail "the binary for $1 needs $newest"
    echo "$built/$target/release/ckptrace"
}
