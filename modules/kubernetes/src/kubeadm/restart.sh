# shellcheck shell=sh
# The process of a static pod is the one with the manifest's very command line.

# find_process DIGEST: sets $pid and $started, or fails.
find_process() {
    boot=$(sed -n 's/^btime //p' /proc/stat) ticks=$(getconf CLK_TCK 2>/dev/null || echo 100)
    # shellcheck disable=SC2013
    for comm in $(grep -lsxE 'etcd|kube-apiserver|kube-controller|kube-scheduler' /proc/[0-9]*/comm); do
        process=${comm%/comm} pid=${process#/proc/}
        sum=$(tr '\0' '\n' <"$process/cmdline" | tail -n +2 | sha256sum)
        [ "${sum%% *}" = "$1" ] || continue
        started=$((boot + $(sed 's/.*) //' "$process/stat" | cut -d ' ' -f 20) / ticks))
        return 0
    done 2>/dev/null
    return 1
}

# standing DIGEST FILE...: absent, stale or fresh. The boot time is only known to the second.
standing() {
    find_process "$1" || { echo absent && return; }
    shift
    newest=$(stat -Lc %Y "$@" 2>/dev/null | sort -n | tail -n 1)
    if [ "${newest:-0}" -gt $((started + 1)) ]; then echo stale; else echo fresh; fi
}

# restart DIGEST: the kubelet starts what has ended, and forgets its back-off when it is restarted.
restart() {
    if find_process "$1"; then
        old=$pid && kill "$old"
    else
        old='' && systemctl restart kubelet
    fi
    waited=0
    until find_process "$1" && [ "$pid" != "$old" ]; do
        waited=$((waited + 1))
        [ $waited -ne 70 ] || [ "$pid" != "$old" ] || kill -KILL "$old" 2>/dev/null
        [ $waited -lt 300 ] || { echo 'it has not come back; see "journalctl -u kubelet"' >&2 && return 1; }
        sleep 1
    done
}
