# shellcheck shell=sh disable=SC2154
# The host decides by itself whether a new manifest stays, so no lost runner leaves it with a bad one.
manifests=/etc/kubernetes/manifests

# A static pod is on the host's own network, unlike any other etcd.
process_of() {
    # shellcheck disable=SC2013
    for comm in $(grep -lsxF "$(printf %.15s "$1")" /proc/[0-9]*/comm); do
        process=${comm%/comm}
        [ "$(readlink "$process/ns/net")" != "$(readlink /proc/1/ns/net)" ] || echo "${process#/proc/}"
    done
}

logs_of() { find /var/log/pods/kube-system_"$1"-*/"$1" -name '*.log' -newer "$manifests/$1.yaml" 2>/dev/null; }

# put COMPONENT FILE URL STARTS: succeeds once a new process has answered ten times running. It gives
# up after that many starts, of which each has a log. The kubelet passes over a name with a leading dot.
put() {
    old='' last='' answers=0 logs='' end=$(($(date +%s) + timeout))
    if ! cmp -s "$2" "$manifests/$1.yaml"; then
        old=$(process_of "$1")
        cp "$2" "$manifests/.$1" && sync "$manifests/.$1" && mv "$manifests/.$1" "$manifests/$1.yaml" || return
    fi
    while [ $answers -lt 10 ]; do
        sleep 1
        pid=$(process_of "$1") answers=$((answers + 1))
        [ "$pid" ] && [ "$pid" != "$old" ] && [ "$pid" = "$last" ] &&
            { [ -z "$3" ] || curl -gfsk --noproxy '*' --max-time 5 -o /dev/null "$3"; } && continue
        last=$pid answers=0 logs=$({ echo "$logs" && logs_of "$1"; } | sort -u)
        [ "$(date +%s)" -lt $end ] && [ "$(echo "$logs" | grep -c .)" -le "$4" ] || return
    done
}

# replace COMPONENT TEXT NEW-URL OLD-URL
replace() {
    previous=$backups/$1.previous
    printf %s "$2" >"$backups/$1.new" || exit
    [ -e "$previous" ] || { cp "$manifests/$1.yaml" "$previous~" && sync "$previous~" && mv "$previous~" "$previous"; } || exit
    if put "$1" "$backups/$1.new" "$3" 3; then
        mv "$previous" "$backups/$1.yaml" && rm "$backups/$1.new"
        return
    fi
    echo "$1 did not come back with its new manifest, which is in $backups/$1.new"
    # shellcheck disable=SC2046,SC2012
    log=$(ls -t /nonexistent $(logs_of "$1") 2>/dev/null | head -n 1)
    [ -z "$log" ] || { echo 'Its last log lines:' && tail -n 4 "$log" | cut -d ' ' -f 4- | cut -c -400 | sed 's/^/  /'; }
    if put "$1" "$previous" "$4" 99; then
        rm "$previous" && echo "The old manifest is back, and $1 is ready again."
    else
        echo "The old manifest is back, but $1 is NOT ready; see \`journalctl -u kubelet\` on this host."
    fi
    exit 1
}

command -v curl >/dev/null || { echo 'curl is needed to check whether a pod is ready; install it' && exit 1; }
umask 077 && mkdir -p "$backups" || exit
