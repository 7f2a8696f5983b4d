#!/usr/bin/env bash
# A coordinator and three sites on this machine, and an alert that no site could have raised alone.
# docs/monitor.md walks through it. Set TAMIS to the program if it is not on the PATH.
set -euo pipefail

tamis=${TAMIS:-tamis}
command -v "$tamis" >/dev/null || { echo "cannot find $tamis; install it, or set TAMIS to its path" >&2; exit 2; }
work=$(mktemp -d)
sites=(north south west)
figure=(--function mutual-information --if invoice=yes --if spam=yes --above 0.4)

# Ends the processes that this script started, and no others.
finish() {
    for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
    wait
    rm -rf "$work"
}
trap finish EXIT
trap 'exit 130' INT TERM

# await FILE TEXT: prints the first line of FILE that holds TEXT, once there is one.
await() {
    for _ in $(seq 600); do
        grep -s -m 1 -F "$2" "$work/$1" && return
        sleep 0.1
    done
    echo "gave up waiting for $2" >&2
    tail "$work"/*.notes >&2
    return 1
}

# deliver SITE HUNDREDS KIND:N...: logs hundreds of mails, each hundred with N of each KIND.
deliver() {
    awk -v hundreds="$2" -v kinds="${*:3}" 'BEGIN {
        parts = split(kinds, part, /[ :]/)
        while (hundreds--) for (i = 1; i < parts; i += 2) for (n = part[i + 1]; n > 0; n--) print part[i]
    }' >>"$work/$1.csv"
}

# replay NAME FILE...: the figure of these logs, and how often its alert changed state on the way.
replay() {
    "$tamis" monitor replay "${@:2}" "${figure[@]}" --output plain | awk -v name="$1" '
        { fact[$1] = $2 }
        END { printf "  %-8s  %.3f  %s\n", name, fact["true_value"], (fact["transitions"] ? "alert" : "no alert") }'
}

echo "Watching whether the word \"invoice\" tells spam from mail: an alert above 0.4 nats."
"$tamis" monitor coordinator "${figure[@]}" --listen 127.0.0.1:0 --sites north,south,west \
    --state "$work/coordinator.json" >"$work/alerts" 2>"$work/coordinator.notes" &
listening=$(await coordinator.notes "listening on")
for site in "${sites[@]}"; do
    echo invoice,spam >"$work/$site.csv"
    "$tamis" monitor site "$work/$site.csv" --connect "${listening##* }" --id "$site" \
        --state "$work/state" 2>"$work/$site.notes" &
    await coordinator.notes "site $site has connected" >/dev/null
done

echo "North and south take 5,000 mails each, mostly harmless."
deliver north 50 no,no:91 no,yes:3 yes,no:2 yes,yes:4
deliver south 50 no,no:91 no,yes:3 yes,no:2 yes,yes:4
sleep 1
echo "Alerts so far: $(grep -c -F '"state":"firing"' "$work/alerts" || true)"

echo "West takes 10,000, mostly spam about invoices. The coordinator says:"
deliver west 100 yes,yes:90 yes,no:3 no,yes:2 no,no:5
await alerts '"state":"firing"'

echo "Each log replayed alone, and all together:"
for site in "${sites[@]}"; do replay "$site" "$work/$site.csv"; done
replay together "$work"/*.csv
