# shellcheck shell=bash disable=SC2154
# The part of `fleet` that runs real systemd on a host.
#
# systemd changes kernel-wide settings when it can. So it gets a cgroup namespace, sees /sys and
# /proc/sys (but for `net`) read-only, and may not reboot, load modules or set the clock. It is
# PID 1 of an inner namespace: when it ends, as on a reboot, it is started again on the same disk.

has_systemd() { [[ -e $dir/state/systemd ]]; }

# The process whose namespaces are the host's.
init_of() {
    local pid
    pid=$(pid_of "$1") || return
    if [[ $1 == node* ]] && has_systemd; then
        pid=$(pgrep -P "$pid" -x unshare) && pid=$(pgrep -P "$pid") || return
    fi
    echo "$pid"
}

join_cgroup() { # HOST
    local root group
    root=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || die "no cgroup2"
    group=$(mktemp -d "$root$(sed -n 's/^0:://p' /proc/self/cgroup)/saltern-lab-XXXXXX")
    echo "$group" >"$dir/state/$1.cgroup"
    echo 0 >"$group/cgroup.procs"
}

remove_cgroup() { # HOST
    local record=$dir/state/$1.cgroup group
    [[ -f $record ]] || return 0
    while read -r group; do await find "$group" -depth -type d -delete || true; done <"$record"
    rm "$record"
}

# Nothing of the machine's own starts: only the journal and sshd.
prepare_units() {
    rm -rf /etc/systemd/system/* /lib/systemd/system/*.target.wants /lib/systemd/system/ssh.socket
    rm -f /usr/sbin/policy-rc.d /etc/rc?.d/* /etc/fstab
    touch /etc/fstab
    printf '%s\n' '[Unit]' 'Wants=systemd-journald.service' '[Service]' 'RuntimeDirectory=sshd' \
        'ExecStart=/usr/sbin/sshd -D -e' 'KillMode=mixed' '[Install]' 'WantedBy=multi-user.target' \
        >/etc/systemd/system/ssh.service
    systemctl --quiet --root=/ add-wants multi-user.target ssh.service
}

# The kernel has one boot id, so each start of systemd gets a file of its own over it.
boot_systemd() { # FOR-CONTAINERS
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs -o size=1g tmpfs /tmp
    mkdir -m 1777 /run/lock
    cat /proc/sys/kernel/random/uuid >/run/boot_id
    mount --bind /proc/sys/net /proc/sys/net
    mount --rbind /proc/sys /proc/sys
    mount -o remount,bind,ro /proc/sys
    mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
    if [[ $1 ]]; then boot_for_containers; else mount -t cgroup2 cgroup2 /sys/fs/cgroup; fi
    exec env -i container=saltern-lab setpriv --bounding-set -sys_boot,-sys_module,-sys_time \
        /lib/systemd/systemd --unit=multi-user.target
}

supervise_systemd() {
    prepare_units
    while :; do
        unshare --pid --fork --mount-proc --cgroup \
            bash -ec "$(declare -f boot_systemd boot_for_containers v1_controllers); boot_systemd '$containers'" || true
        sleep 1
    done
}
