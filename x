#!/usr/bin/env bash
# The one entry point for working on Sluicegate. Each command does its own set-up.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

usage() {
  cat <<'END'
Usage: ./x COMMAND

  demo           approve a plan to file the invoices among 300 sample emails, in a scratch folder
  test [PART]…   run the tests; the parts are rust, web, typescript, python, mcp, plans and docs
  lint           run the formatters' checks, the linters and the type checkers
  reference      write the pages of docs/reference that come from the schemas and the help
  bench [PART]…  time a release build; the parts are peers, paired, cold, history, memory, recording, replay, plan,
                 bulk, postgres, lists and loading
  soak [PART]…   load a release build; the parts are mixed, sizes, waiting, abandoned and tenants
  fuzz [TARGET]… fuzz each for FUZZ_SECONDS (180); the targets are shell, links, frames and csv
  install [ARG]… install the sluicegate binary; arguments go to `cargo install`
  package [ARG]… write a wheel, npm packages and an archive to dist/; --binary FILE packs that instead of a new build
  cross [TARGET]… type-check for aarch64-apple-darwin and aarch64-unknown-linux-gnu
  cargo ARG…     run cargo with V8 at hand
END
}

target=${CARGO_TARGET_DIR:-target}
[[ $target = /* ]] || target=$PWD/$target
binary=$target/debug/sluicegate
venv=$target/venv

say() { printf '%s\n' "$@" >&2; }
fail() { say "./x: $1" "${@:2}"; exit 1; }
has() { command -v "$1" >/dev/null; }
need() { has "$1" || fail "$1 is missing. $2"; }

# The v8 crate downloads its library from a GitHub release.
github_answers() {
  local version
  version=$(sed -n '/^name = "v8"$/{n;s/version = "\(.*\)"/\1/p;}' Cargo.lock)
  need curl "It fetches V8. On Debian or Ubuntu: apt install curl"
  curl --fail --silent --head --location --connect-timeout 3 --max-time 8 --output /dev/null \
    "https://github.com/denoland/rusty_v8/releases/download/v$version/librusty_v8_release_x86_64-unknown-linux-gnu.a.gz"
}

ensure_v8() {
  [[ -z ${RUSTY_V8_ARCHIVE:-}${RUSTY_V8_MIRROR:-}${V8_FROM_SOURCE:-} ]] || return 0
  # There is no second source for other platforms, so there is nothing to find out.
  [[ $(uname -sm) = "Linux x86_64" ]] || return 0
  local memo=$target/v8-source source=offline
  if [[ -s $memo ]]; then
    source=$(<"$memo")
  elif ! compgen -G "${XDG_DATA_HOME:-$HOME/.local/share}/offline-v8/*/librusty_v8.a" >/dev/null; then
    if github_answers; then
      source=github
    else
      say "GitHub can't be reached, so V8 comes from conda-forge, through build-support/offline-v8."
      need micromamba "It fetches V8 where GitHub can't be reached: https://mamba.readthedocs.io has the installer."
      need g++ "It compiles V8's bindings (version 12 or later). On Debian or Ubuntu: apt install g++"
    fi
  fi
  if [[ $source = offline ]]; then
    RUSTY_V8_ARCHIVE=$(build-support/offline-v8) || fail "V8 could not be built. To try GitHub again, delete $memo."
    export RUSTY_V8_ARCHIVE
  fi
  mkdir -p "$target" && echo "$source" >"$memo"
}

ensure_rust() {
  need cargo "Install Rust from https://rustup.rs"
  need cc "It links, and compiles SQLite. On Debian or Ubuntu: apt install build-essential"
  ensure_v8
}

need_node() { need npm "Install Node.js 20 or later from https://nodejs.org"; }

need_python() {
  need python3 "On Debian or Ubuntu: apt install python3 python3-venv"
  python3 -c 'import ensurepip' 2>/dev/null || fail "Python's venv is missing. On Debian or Ubuntu: apt install python3-venv"
}

# Debian keeps the server's programs off the PATH, and PgBouncer off an ordinary user's.
find_postgres() {
  local folder
  for folder in /usr/lib/postgresql/*/bin "$target/postgres/bin"; do
    has initdb || [[ ! -x $folder/initdb ]] || PATH=$folder:$PATH
  done
  has pgbouncer || PATH=$PATH:/usr/sbin
}

ensure_postgres() {
  find_postgres
  has initdb && return
  need micromamba "It fetches PostgreSQL. Or install that; on Debian or Ubuntu: apt install postgresql"
  micromamba create --quiet --yes --prefix "$target/postgres" --channel conda-forge postgresql
  find_postgres
}

# Runs npm in a folder, after installing what its lock file names.
npm_in() {
  (
    cd "$1"
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund
    npm "${@:2}"
  )
}

ensure_venv() {
  [[ $venv/installed -nt clients/python/pyproject.toml && $venv/installed -nt tests/docs/requirements.txt ]] && return
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -e 'clients/python[dev]' -r tests/docs/requirements.txt
  touch "$venv/installed"
}

demonstrate() {
  say "" "  sluicegate $*" ""
  "$binary" "$@" --title "File the invoices"
}

demo() {
  ensure_rust
  cargo build --locked --bin sluicegate
  local scratch
  scratch=$(mktemp -d "${TMPDIR:-/tmp}/sluicegate-demo.XXXXXX")
  examples/make-inbox "$scratch/mail"
  local run=(run examples/file-invoices.ts --workspace "$scratch/mail" --data-dir "$scratch/data")
  say "" "There are 300 sample emails in $scratch/mail/inbox."
  if [[ -t 0 && -t 2 ]]; then
    say "The script asks once, for the whole job. Answer p to allow its plan."
    demonstrate "${run[@]}"
  else
    say "There is no terminal to ask at, so a dry run shows the plan, and then a flag allows it."
    demonstrate "${run[@]}" --dry-run
    demonstrate "${run[@]}" --mode acceptEdits
  fi
  say "" "The invoices are in $scratch/mail/invoices. To put every file back:" "" \
    "  $(printf '%q undo --data-dir %q' "$binary" "$scratch/data")" ""
}

reference() {
  need_python
  ensure_rust
  cargo build --locked --bin sluicegate
  python3 tests/docs/generate.py "$binary"
}

test_docs() {
  ensure_venv
  npm_in clients/typescript run prepack
  # The examples use the reference MCP servers, and the browser's driver.
  npm_in tests/mcp ls >/dev/null
  npm_in ui-events/web ls >/dev/null
  (cd tests/docs && "$venv/bin/pytest")
}

run_tests() {
  (($#)) || set -- rust web typescript python mcp plans docs
  local part
  # Whatever is missing should be said now, not after a long build.
  for part; do
    case $part in
      rust)
        [[ $(uname -s) != Linux ]] || need bwrap "It jails the Bash tool. On Debian or Ubuntu: apt install bubblewrap"
        ensure_postgres
        need pgbouncer "The journal is tested through it. On Debian or Ubuntu: apt install pgbouncer"
        ;;
      web) need_node; need chromium "The web component is tested in it. On Debian: apt install chromium" ;;
      typescript) need_node; need chromium "The React chat is tested in it. On Debian: apt install chromium" ;;
      python | plans) need_python ;;
      mcp)
        need_node
        need ps "The tests look for processes left behind. On Debian or Ubuntu: apt install procps"
        need chromium "The MCP App is tested in it. On Debian: apt install chromium"
        ;;
      docs)
        need_node
        need_python
        need bwrap "The examples run in it, on Linux. On Debian or Ubuntu: apt install bubblewrap"
        need chromium "The web examples run in it. On Debian: apt install chromium"
        ;;
      *) fail "there are no tests named $part. The parts are rust, web, typescript, python, mcp, plans and docs." ;;
    esac
  done
  ensure_rust
  # This builds the binary too, with the flags that the Rust tests use, so that nothing is compiled twice.
  cargo test --locked --workspace --no-run
  export SLUICEGATE_BIN=$binary
  for part; do
    case $part in
      rust) cargo test --locked --workspace --no-fail-fast ;;
      web) npm_in ui-events/web test ;;
      typescript) npm_in clients/typescript test ;;
      mcp) npm_in tests/mcp test ;;
      python) ensure_venv; (cd clients/python && "$venv/bin/pytest") ;;
      plans)
        python3 tests/plans/run.py "$binary"
        python3 evals/plans/run.py "$binary" --quick
        python3 evals/plans/quarantine.py "$binary"
        ;;
      docs) test_docs ;;
    esac
  done
}

build_for_measuring() {
  [[ $(uname -s) = Linux ]] || fail "measuring needs Linux, for its jail and /proc."
  need_python
  ensure_rust
  cargo build --locked --release --package sluicegate --package sluicegate-bench
}

# The peers go under target/, but for Node's packages, which bench/package-lock.json names.
ensure_peers() {
  PATH=$target/bench/node/bin:$PATH
  if [[ $(node --version 2>/dev/null) != v26.* ]]; then
    need micromamba "The peers run on Node.js 26. Install that, or micromamba to fetch it: https://mamba.readthedocs.io"
    micromamba create --quiet --yes --prefix "$target/bench/node" --channel conda-forge nodejs=26
  fi
  [[ bench/node_modules/.package-lock.json -nt bench/package-lock.json ]] ||
    (cd bench && npm ci --ignore-scripts --no-audit --no-fund)
  [[ -x $target/bench/venv/bin/pip ]] || python3 -m venv "$target/bench/venv"
  "$target/bench/venv/bin/pip" install --quiet --disable-pip-version-check pydantic-monty==1.7.0
  PATH=$target/bench/venv/bin:$PATH
}

bench() {
  build_for_measuring
  # With no part named, all of them run.
  [[ " $* " =~ \ [a-z] && ! " $* " =~ \ (peers|paired)\  ]] || ensure_peers
  [[ " $* " =~ \ [a-z] && " $* " != *" postgres "* ]] || ensure_postgres
  python3 bench/bench.py "$@"
}

# Each line of these files is one first input.
seeds_of() {
  case $1 in
    shell) cat gate/tests/gate/commands/*.txt ;;
    links) cat gate/tests/gate/messages/*.txt ;;
    *) cat "fuzz/seeds/$1.txt" ;;
  esac
}

fuzz() {
  (($#)) || set -- shell links frames csv
  local name line count corpus
  for name; do
    [[ -f fuzz/targets/$name.rs ]] || fail "there is no target named $name. They are shell, links, frames and csv."
  done
  need cargo "Install Rust from https://rustup.rs"
  need c++ "It compiles libFuzzer. On Debian or Ubuntu: apt install g++"
  PATH=$PATH:$target/fuzz/bin
  has cargo-fuzz || cargo install --locked --debug --root "$target/fuzz" cargo-fuzz@0.13.2
  # What is fuzzed should be the versions that are shipped.
  cp Cargo.lock fuzz/Cargo.lock
  for name; do
    corpus=$target/fuzz/corpus/$name count=0
    mkdir -p "$corpus"
    while IFS= read -r line; do
      line=${line//⏎/$'\n'}
      printf %s "${line//⇥/$'\t'}" >"$corpus/seed-$count"
      count=$((count + 1))
    done < <(seeds_of "$name")
    # A sanitizer would need nightly Rust.
    cargo fuzz run --dev --sanitizer none --target-dir "$target/fuzz" "$name" "$corpus" -- \
      -max_total_time="${FUZZ_SECONDS:-180}" -timeout=10 -print_final_stats=1
  done
}

package() {
  need_node
  need_python
  ensure_rust
  if [[ " $* " != *" --binary"* && " $* " != *" --help "* ]]; then
    cargo build --locked --release --package sluicegate
  fi
  npm_in clients/typescript exec -- tsc --version >/dev/null
  npm_in ui-events/web exec -- tsc --version >/dev/null
  python3 -m venv "$target/package"
  "$target/package/bin/pip" install --quiet --disable-pip-version-check 'build~=1.6' 'wheel~=0.46'
  "$target/package/bin/python" build-support/package/package.py --binary "$target/release/sluicegate" "$@"
}

cross() {
  [[ $(uname -sm) = "Linux x86_64" ]] || fail "cross-checking needs x86-64 Linux."
  need micromamba "It fetches the targets' libraries and Zig: https://mamba.readthedocs.io has the installer."
  ensure_rust
  build-support/cross "$target/cross" "$@"
}

lint() {
  need shellcheck "On Debian or Ubuntu: apt install shellcheck"
  need_node
  need_python
  ensure_rust
  cargo fmt --all --check
  rustfmt --check --edition 2024 fuzz/targets/*.rs
  cargo clippy --locked --workspace --all-targets -- --deny warnings
  shellcheck x .ci/run build-support/{cross,offline-v8,try-packages} examples/make-inbox evals/agentdojo/run
  local folder
  for folder in . ui-events/web clients/typescript; do
    npm_in "$folder" run lint
    npm_in "$folder" run check
  done
  ensure_venv
  "$venv/bin/ruff" check bench build-support clients/python runtime/python evals tests/docs tests/plans
  (cd bench && "$venv/bin/mypy")
  (cd build-support/package && "$venv/bin/mypy")
  (cd clients/python && "$venv/bin/mypy")
  (cd runtime/python && "$venv/bin/mypy")
  (cd evals/agentdojo && "$venv/bin/mypy")
  (cd evals/plans && "$venv/bin/mypy")
  (cd tests/docs && "$venv/bin/mypy")
  (cd tests/plans && "$venv/bin/mypy")
}

case ${1:-help} in
  demo) demo ;;
  test) run_tests "${@:2}" ;;
  lint) lint ;;
  reference) reference ;;
  bench) bench "${@:2}" ;;
  soak) build_for_measuring; python3 bench/soak.py "${@:2}" ;;
  fuzz) fuzz "${@:2}" ;;
  install) ensure_rust; cargo install --locked --path host "${@:2}" ;;
  package) package "${@:2}" ;;
  cross) cross "${@:2}" ;;
  cargo) ensure_rust; find_postgres; cargo "${@:2}" ;;
  help | -h | --help) usage ;;
  *) say "./x: there is no command named $1." "" && usage >&2 && exit 2 ;;
esac
