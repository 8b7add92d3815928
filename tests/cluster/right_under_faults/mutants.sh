#!/usr/bin/env bash
# Shows that the two fault models can fail. It puts a switch on each safeguard in a temporary copy of the source, builds
# that once, turns one safeguard off at a time, and expects a model to object. Usage: mutants.sh [simulation|server|MUTANT]...
set -euo pipefail
cd "$(dirname "$0")/../../.."

read -ra cargo <<<"${CARGO:-cargo}"
target=$PWD/target/mutants
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | tar -cf - --null -T - | tar -xmf - -C "$copy"
mkdir -p "$target"
declare -A judges objections
names=() wanted=" ${*:-simulation server} "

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

# The simulation stops at the first history that shows the fault, mostly within seconds.
judge=simulation
mutant copies core/plan/role.rs 'rules.copy_reason(object) {' 'rules.copy_reason(object).filter(|_| !OFF) {' 'it is a copy'
mutant keep-marks core/plan/role.rs '(_, Some(mark)) =>' '(_, Some(mark)) if !OFF =>' 'it has a keep mark'
mutant co-owners core/plan/role.rs 'self.other_live_owner(object, namespace)?' 'OLD.filter(|_| !OFF)' 'it has another live owner'
mutant restores core/plan/role.rs 'if !self.minds_restores(object)' 'OLD || OFF' 'it was restored'
mutant provenance core/plan/role.rs 'other_tools::distrust_of_link(object, link)' 'OLD.filter(|_| !OFF)' "is not Helm's word"
mutant put-back core/plan/role.rs 'if self.was_put_back(object)' 'OLD && !OFF' 'a person made it after the end'
mutant reviews core/plan/role.rs 'Tie::Reviewed(_, review) if !object.is_terminating() =>' \
    'Tie::Reviewed(..) if OFF => Ok(None), OLD' 'its release is alive|its role exists'
mutant children core/plan/attachments.rs 'self.fate_by_references(object, true)? == Fate::Stays' 'OLD && !OFF' 'its parent stays'
mutant contents core/plan/containers.rs 'if content.is_terminating()' 'OLD || OFF' 'it holds what must stay'
mutant kept-data core/plan/kept_data.rs 'if deleted.is_empty()' 'OLD || OFF' 'it takes kept data along'
mutant mounted core/plan/left.rs 'self.pod_that_stays(object)?' 'OLD.filter(|_| !OFF)' 'a Pod that stays has mounted it'
mutant users core/plan/left.rs 'if self.is_inferred(object)' 'OLD && !OFF' 'what has a live owner uses it'
mutant pause core/plan/grounds.rs 'safeguards.pause.is_none()' '(OLD || OFF)' 'all deletes are paused'
mutant release core/plan/grounds.rs 'record.status.released_by.is_none()' '(OLD || OFF)' 'a person has released'
mutant policy core/plan/grounds.rs 'policies.governing(owner, &rules.protection).as_ref() == Some(policy)' '(OLD || OFF)' 'policy'
mutant delay core/plan/policies.rs '!has_passed(Duration::from_secs(1), until, now)' \
    '!has_passed(Duration::from_secs((!OFF).into()), until, now)' 'the delay has not passed'
mutant released-names core/plan/namesakes.rs 'Release::of(record, owner)' 'OLD.filter(|_| !OFF)' 'it was released under'
mutant late-names core/plan/namesakes.rs 'object.created > deleted' 'OLD && !OFF' "it was created after its owner's deletion"
mutant limit core/plan/sweep_limit.rs 'let mut left = limit;' 'let mut left = if OFF { usize::MAX } else { limit };' \
    "past the sweep's limit"
mutant verification core/lifecycle/cleanup/planning.rs '!self.known.unverified.is_empty()' 'OLD && !OFF' 'left behind'
mutant waves core/plan/mod.rs 'if is_open {' 'if is_open && !OFF {' 'an earlier wave is not over'
mutant cycles core/plan/mod.rs '!above.contains(&object.uid)' 'OLD || OFF' 'stuck'
mutant last-permit collect/driver.rs 'if end == End::Verified' 'OLD && !OFF' 'left behind'
mutant clock cluster/mod.rs 'self.clock.now(self.transport.local_time())' 'if OFF { self.transport.local_time() } else { OLD }' \
    'has not passed|has not come'
mutant version cluster/objects.rs 'if precondition == Precondition::Unchanged' 'OLD && !OFF' 'wrongly deleted'

# These show that the model for the real server can fail too. Each takes minutes.
judge=server
mutant preconditions cluster/objects.rs '"preconditions": preconditions,' \
    '"preconditions": (if OFF { serde_json::Value::Null } else { json!(preconditions) }),' 'wrongly deleted: .* it has no owner'
mutant look reader/containers.rs 'if !needs_a_look(container)' 'OLD || OFF' 'wrongly deleted: .* it holds '

if ((${#names[@]} == 0)); then
    echo "There is no such mutant: $*" >&2
    exit 2
fi

# build TEST: prints the path of that test's program.
build() {
    (cd "$copy" && "${cargo[@]}" test --no-run --test "$1" --target-dir "$target" --message-format json-render-diagnostics --quiet) |
        grep -o "\"executable\":\"[^\"]*/deps/$1-[0-9a-f]*" | cut -d'"' -f4
}

simulation='' server='' survivors=0
for name in "${names[@]}"; do
    log=$target/$name.log
    expected="^(seed [0-9]+|\".*): .*(${objections[$name]})"
    if [[ ${judges[$name]} == simulation ]]; then
        simulation=${simulation:-$(build simulation)}
        : >"$log"
        MUTANT=$name "$simulation" >>"$log" 2>&1 &
        while kill -0 $! 2>/dev/null && ! grep -qE "$expected" "$log"; do sleep 0.2; done
        kill $! 2>/dev/null || true
    else
        server=${server:-$(build cluster)}
        MUTANT=$name TETHER_FAULT_SEEDS=${TETHER_FAULT_SEEDS:-0..16} "$server" right_under_faults >"$log" 2>&1 || true
    fi
    if objection=$(grep -m1 -E "$expected" "$log"); then
        echo "$name: caught by $objection"
    else
        echo "$name: NOT CAUGHT; see $log"
        survivors=1
    fi
done
exit "$survivors"
