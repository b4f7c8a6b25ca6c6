# What `.ci/run` and its suites share. A suite is a script in `.ci/suites` that
# installs and starts one real service, runs the tests that need it, and stops it.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads and servers' folders; kept between runs.
SERVICES=${HOWDAH_TEST_SERVICES:-${TMPDIR:-/var/tmp}/howdah-services}
mkdir -p "$SERVICES"

# Which packages and features `cargo test` builds; narrow it to build less.
read -ra SCOPE <<<"${HOWDAH_TEST_SCOPE:---workspace}"

need_debian() {
    dpkg-query -s "$@" >/dev/null 2>&1 && return
    apt-get -qq -o DPkg::Lock::Timeout=600 update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install -y --no-install-recommends "$@" >/dev/null
}

# Installs into the environment whose programs are in "$SERVICES/python/bin".
need_python() {
    if [[ ! -x $SERVICES/python/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || need_debian python3 python3-venv
        python3 -m venv "$SERVICES/python"
    fi
    "$SERVICES/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# Runs the `#[ignore]`d tests of the named test targets. Those whose names hold
# `long_` take minutes, and run only under `.ci/run --long`.
service_tests() {
    local targets=() name choice=(--skip long_)
    for name; do targets+=(--test "$name"); done
    [[ -z ${HOWDAH_TEST_LONG:-} ]] || choice=(long_)
    cargo test --locked "${SCOPE[@]}" "${targets[@]}" -- --ignored "${choice[@]}"
}

# Opens the records that an earlier release left on the named service.
stored_records_tests() {
    [[ -n ${HOWDAH_TEST_LONG:-} ]] || cargo test --locked "${SCOPE[@]}" --test promises -- --ignored "clusters::$1::"
}
