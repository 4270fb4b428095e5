# shellcheck shell=bash disable=SC2154
# The part of `fleet` that lets a systemd host run containerd and the kubelet.

has_containers() { [[ -e $dir/state/containers ]]; }

# Prints "CONTROLLERS PATH" for each cgroup v1 hierarchy that this process is in.
v1_controllers() { sed -n 's/^[1-9][0-9]*:\([^:]*\):/\1 /p' /proc/self/cgroup; }

# A group below the caller's own in every hierarchy, so that the caller's limits still hold. The
# host's cgroup namespace starts there, and it can neither see nor change anything above.
join_controllers() { # HOST
    local controllers path root group setting
    [[ $(v1_controllers) == *memory* ]] || die "these hosts need a machine whose cgroup controllers are v1"
    while read -r controllers path; do
        root=$(findmnt --noheadings --first-only --types cgroup --options "$controllers" --output TARGET) ||
            die "the cgroup hierarchy $controllers is not mounted"
        group=$(mktemp -d "$root$path/saltern-lab-XXXXXX")
        echo "$group" >>"$dir/state/$1.cgroup"
        for setting in cpuset.cpus cpuset.mems; do
            [[ ! -e $group/$setting ]] || cat "$group/../$setting" >"$group/$setting"
        done
        echo 0 >"$group/cgroup.procs"
    done <<<"$(v1_controllers)"
    while read -r group; do
        [[ ! -e $group/memory.limit_in_bytes ]] || echo 6G >"$group/memory.limit_in_bytes"
        [[ ! -e $group/pids.max ]] || echo 4096 >"$group/pids.max"
    done <"$dir/state/$1.cgroup"
}

# Once for each host. These mounts outlast a reboot.
prepare_for_containers() {
    local folder
    # An overlay, which the root is, cannot hold the upper layer of another.
    for folder in /var/lib/{containerd,kubelet}; do
        mkdir -p "$folder"
        mount -t tmpfs -o size=6g,mode=755 "${folder##*/}" "$folder"
    done
    ln -s null /dev/kmsg
}

# At each boot, before systemd.
boot_for_containers() {
    local controllers folder setting
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while read -r controllers _; do
        folder=/sys/fs/cgroup/${controllers#name=}
        mkdir "$folder"
        [[ $controllers != name=* ]] || controllers=none,$controllers
        mount -t cgroup -o "$controllers" cgroup "$folder"
    done <<<"$(v1_controllers)"
    mkdir /sys/fs/cgroup/unified
    mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
    mount -o remount,ro /sys/fs/cgroup

    # The kubelet stops unless it finds or can set these. They are kernel-wide, so it finds them.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        mkdir -p "/run/sysctl/${setting%/*}"
        echo "${setting#*=}" >"/run/sysctl/${setting%=*}"
        mount --bind "/run/sysctl/${setting%=*}" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /
}
