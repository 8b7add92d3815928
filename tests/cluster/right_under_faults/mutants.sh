#!/usr/bin/env bash
# Shows that the two fault models can fail. It puts a switch on each safeguard in a temporary copy of the source, builds
# that once, turns one safeguard off at a time, and expects a model to object. Usage: mutants.sh [core|server|MUTANT]...
set -euo pipefail
cd "$(dirname "$0")/../../.."

read -ra cargo <<<"${CARGO:-cargo}"
target=$PWD/target/mutants
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | tar -cf - --null -T - | tar -xmf - -C "$copy"
mkdir -p "$target"
declare -A judges objections
names=() wanted=" ${*:-core server} "

# mutant NAME FILE OLD NEW OBJECTION. In NEW, `OFF` is true while this mutant runs, and `OLD` is the old text.
mutant() {
    local file=$copy/src/$2 switch="std::env::var_os(\"MUTANT\").is_some_and(|name| name == \"$1\")" text new
    if [[ $(grep -cF -- "$3" "$file") != 1 ]]; then
        echo "The mutant $1 no longer applies: src/$2 must have exactly one line with: $3" >&2
        exit 2
    fi
    text=$(<"$file") new=${4//OFF/"$switch"}
    new=${new//OLD/"$3"}
    printf '%s\n' "${text/"$3"/"$new"}" >"$file"
    if [[ $wanted == *" $judge "* || $wanted == *" $1 "* ]]; then
        names+=("$1") judges[$1]=$judge objections[$1]=$5
    fi
}

# The rules, which the simulation judges in a second or two.
judge=core
mutant copies plan/role.rs '.filter(|_| !is_reviewed)' 'OLD.filter(|_| !OFF)' 'it is a copy'
mutant keep-marks plan/role.rs '(_, Some(mark)) =>' '(_, Some(mark)) if !OFF =>' 'it has a keep mark'
mutant co-owners plan/role.rs 'self.other_live_owner(object, namespace)?' 'OLD.filter(|_| !OFF)' 'it has another live owner'
mutant restores plan/role.rs 'if !self.minds_restores(object)' 'OLD || OFF' 'it was restored'
mutant children plan/attachments.rs 'self.fate_by_references(object, true)? == Fate::Stays' 'OLD && !OFF' 'its parent stays'
mutant contents plan/containers.rs 'if content.is_terminating()' 'OLD || OFF' 'it holds what must stay'
mutant pause plan/grounds.rs 'safeguards.pause.is_none()' '(OLD || OFF)' 'all deletes are paused'
mutant release plan/grounds.rs 'record.status.released_by.is_none()' '(OLD || OFF)' 'a person has released'
mutant policy plan/grounds.rs 'policies.governing(owner, &rules.protection) == Some(policy)' '(OLD || OFF)' 'policy'
mutant delay plan/policies.rs '!has_passed(Duration::from_secs(1), until, now)' '!has_passed(Duration::from_secs((!OFF).into()), until, now)' \
    'the delay has not passed'
mutant released-names plan/namesakes.rs 'release_time(record, owner)' 'OLD.filter(|_| !OFF)' 'it was released under'
mutant late-names plan/namesakes.rs 'object.created >= ended' 'OLD && !OFF' 'it was created after the end'
mutant verification lifecycle/cleanup/planning.rs '!self.known.unverified.is_empty()' 'OLD && !OFF' 'left behind'
mutant waves plan/mod.rs 'if holds {' 'if holds && !OFF {' 'an earlier wave is not over'
mutant cycles plan/mod.rs '!above.contains(&object.uid)' 'OLD || OFF' 'stuck'
mutant blockers lifecycle/cleanup/report.rs 'if !self.clocks.is_failing(now)' 'OLD && !OFF' 'stuck without a true reason'

# The requests, which only a real server can judge. Each takes minutes.
judge=server
mutant preconditions cluster/objects.rs '"preconditions": preconditions,' \
    '"preconditions": (if OFF { serde_json::Value::Null } else { json!(preconditions) }),' 'wrongly deleted: .* it has no owner'
mutant resource-version cluster/objects.rs 'if precondition == Precondition::Unchanged' 'OLD && !OFF' \
    'wrongly deleted: .* it has a (keep mark|live owner)'
mutant look collect/containers.rs 'if !needs_a_look(container)' 'OLD || OFF' 'wrongly deleted: .* it holds '

if ((${#names[@]} == 0)); then
    echo "There is no such mutant: $*" >&2
    exit 2
fi

# build TEST: prints the path of that test's program.
build() {
    (cd "$copy" && "${cargo[@]}" test --no-run --test "$1" --target-dir "$target" --message-format json-render-diagnostics --quiet) |
        grep -o "\"executable\":\"[^\"]*/deps/$1-[0-9a-f]*" | cut -d'"' -f4
}

core='' server='' survivors=0
for name in "${names[@]}"; do
    log=$target/$name.log
    if [[ ${judges[$name]} == core ]]; then
        core=${core:-$(build simulation)}
        MUTANT=$name "$core" >"$log" 2>&1 || true
    else
        server=${server:-$(build cluster)}
        MUTANT=$name TETHER_FAULT_SEEDS=${TETHER_FAULT_SEEDS:-0..16} "$server" right_under_faults >"$log" 2>&1 || true
    fi
    if objection=$(grep -m1 -E "^seed [0-9]+: .*${objections[$name]}" "$log"); then
        echo "$name: caught by $objection"
    else
        echo "$name: NOT CAUGHT; see $log"
        survivors=1
    fi
done
exit "$survivors"
