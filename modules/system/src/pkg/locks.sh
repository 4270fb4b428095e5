# shellcheck shell=sh
# Runs a package tool again for as long as another holds its lock, up to ten minutes. apt by itself
# waits for only one of its three locks, and rpm for none without a terminal.
patiently() {
    said=$(mktemp -p /run 2>/dev/null || mktemp) || return
    waited=0
    while :; do
        status=0
        "$@" 2>"$said" || status=$?
        if [ "$status" = 0 ] || [ "$waited" -ge 600 ]; then break; fi
        grep -qE "Could not get lock|lock was locked by|is locked by another|create transaction lock|obtain rpm transaction lock" "$said" || break
        sleep 1
        waited=$((waited + 1))
    done
    cat "$said" >&2
    rm -f "$said"
    return "$status"
}
