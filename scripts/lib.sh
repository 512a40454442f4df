# shellcheck shell=bash
# What the other scripts share: the cache, and installing what is missing.

cache=${WAITANY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/waitany}
mkdir -p "$cache"

# Put before a cargo command in the project's root, this builds the back end of macOS and FreeBSD on Linux.
# shellcheck disable=SC2034 # The scripts that include this use it.
with_posix=(env "RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/rustc-posix")

say() { printf '== %s\n' "$*" >&2; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing with apt: ${missing[*]}"
  if [[ ${missing[*]} == *:i386* ]]; then as_root dpkg --add-architecture i386; fi
  as_root apt-get -o DPkg::Lock::Timeout=600 update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 \
    install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_component() {
  cargo "$1" --version >/dev/null 2>&1 && return
  say "Installing with rustup: $2"
  rustup component add "$2"
}

# Lets cargo build for a target: through rustup if it can download, or else with a std that is
# compiled once into the cache. WAITANY_COMPILE_STD=1 always takes the second way.
# It may change RUSTFLAGS, so build for no other target in the same shell.
need_std() {
  local target=$1 sysroot flags
  [[ ! ${WAITANY_COMPILE_STD-} && -d $(rustc --print target-libdir --target "$target") ]] && return
  sysroot=$cache/sysroot-$(rust_version)
  local lib=$sysroot/lib/rustlib/$target/lib
  if [[ ! -f $lib/done ]]; then
    if [[ ! ${WAITANY_COMPILE_STD-} ]]; then
      say "Installing with rustup: the standard library for $target"
      timeout 300 rustup target add "$target" 2>/dev/null && return
    fi
    say "Compiling the standard library for $target, which takes a few minutes"
    build_std "$target" "$lib"
  fi
  for flags in RUSTFLAGS RUSTDOCFLAGS; do
    # If the general variable is set, cargo ignores the one for the target.
    [[ -v $flags ]] || flags=$(cargo_key "$target")_$flags
    [[ ${!flags-} == *--sysroot* ]] || export "$flags=${!flags-} --sysroot=$sysroot"
  done
}

rust_version() { rustc -V | cut -d' ' -f2; }

# The start of the names of cargo's variables for a target.
cargo_key() { echo "CARGO_TARGET_$(tr 'a-z-' 'A-Z_' <<<"$1")"; }

# Prints the folder that holds the source of std.
std_source() {
  local root suffix=lib/rustlib/src/rust/library
  root=$(rustc --print sysroot)
  if [[ ! -d $root/$suffix ]]; then
    root=$cache/rust-src-$(rust_version)
    if [[ ! -d $root/$suffix ]]; then
      say "Installing with micromamba: the source of the standard library"
      micromamba create -y -q -p "$root" -c conda-forge --no-deps "rust-src=$(rust_version)" >&2 || return
    fi
  fi
  echo "$root/$suffix"
}

build_std() {
  local target=$1 lib=$2 source scratch object verb=build
  # With no linker for them here, the others can only be type-checked, which needs no code.
  if [[ $target != *-windows-gnu ]]; then verb=check; fi
  source=$(std_source)
  scratch=$(mktemp -d)
  cargo init -q --lib --vcs none --name empty "$scratch"
  (cd "$scratch" && RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source CARGO_TARGET_DIR=out \
    cargo "$verb" -q --release -Zbuild-std=std,panic_unwind,panic_abort,test --target "$target")
  mkdir -p "$lib"
  find "$scratch/out/$target/release/deps" \( -name '*.rlib' -o -name '*.rmeta' \) \
    ! -name 'libempty-*' -exec cp -t "$lib" {} +
  rm -rf "$scratch"
  if [[ $verb == build ]]; then
    for object in rsbegin rsend; do
      RUSTC_BOOTSTRAP=1 rustc --cap-lints allow --target "$target" --emit obj \
        -o "$lib/$object.o" "$source/rtstartup/$object.rs"
    done
  fi
  touch "$lib/done"
}
