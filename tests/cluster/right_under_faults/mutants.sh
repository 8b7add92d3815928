#!/usr/bin/env bash
# Shows that the fault test can fail. It takes one safeguard at a time out of a temporary copy of the collector, and
# expects the model to object. Usage: mutants.sh [MUTANT...]
set -euo pipefail
cd "$(dirname "$0")/../../.."

cargo=${CARGO:-cargo}
target=$PWD/target/mutants
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
export TETHER_FAULT_SEEDS=${TETHER_FAULT_SEEDS:-0..16}

# edit FILE OLD NEW
edit() {
    local text
    text=$(<"$copy/$1")
    if [[ $(grep -cF -- "$2" "$copy/$1") != 1 ]]; then
        echo "The edit no longer applies: $1 must have exactly one line with: $2" >&2
        exit 2
    fi
    printf '%s\n' "${text/"$2"/"$3"}" >"$copy/$1"
}

# Edits the copy, and sets `expected` to a pattern for the model's objection.
mutate() {
    case $1 in
    preconditions)
        edit src/cluster/objects.rs '"preconditions": preconditions,' ''
        expected='wrongly deleted: .* it has no owner'
        ;;
    resource-version)
        edit src/cluster/objects.rs 'if precondition == Precondition::Unchanged {' 'if false {'
        expected='wrongly deleted: .* it has a (keep mark|live owner)'
        ;;
    verification)
        edit src/collect/cleanup/mod.rs 'if ending && !self.verified {' 'if false {'
        edit src/collect/cleanup/mod.rs 'if nominees.is_empty() { Depth::All } else { Depth::Early }' 'Depth::Early'
        expected='left behind: '
        ;;
    copy-rule)
        edit src/plan/role.rs 'copy_reason(object, &self.owner, self.matching) {' 'None {'
        expected='wrongly deleted: .* it is a copy'
        ;;
    contents)
        edit src/collect/delete.rs 'if object.kind.is_container()' 'if false'
        expected='wrongly deleted: .* it holds '
        ;;
    *)
        echo "There is no mutant $1. The mutants are: ${all[*]}" >&2
        exit 2
        ;;
    esac
}

all=(preconditions resource-version verification copy-rule contents)
(($#)) || set -- "${all[@]}"
git ls-files -z | tar -cf "$copy/source.tar" --null -T -
cp "$("$cargo" test --no-run --test cluster --message-format json | grep -o '[^"]*/deps/cluster-[0-9a-f]*' | tail -1)" "$copy/judge"
mkdir -p "$target"
survivors=0
for mutant in "$@"; do
    tar -xmf "$copy/source.tar" -C "$copy"
    mutate "$mutant"
    log=$target/$mutant.log
    (cd "$copy" && "$cargo" build --quiet --bin tether --target-dir "$target") 2>"$log" || { cat "$log" >&2; exit 2; }
    cp "$target/debug/tether" "$copy/tether"
    TETHER_FAULT_PROGRAM=$copy/tether "$copy/judge" right_under_faults >"$log" 2>&1 || true
    if objections=$(grep -cE "^seed [0-9]+: $expected" "$log"); then
        echo "$mutant: caught $objections times, first by $(grep -m1 -E "^seed [0-9]+: $expected" "$log")"
    else
        echo "$mutant: NOT CAUGHT; see $log"
        survivors=1
    fi
done
exit "$survivors"
