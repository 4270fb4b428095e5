# shellcheck shell=sh
# Runs on every host in every run, so one grep reads all the files and no name is resolved.
echo '@@ files'
grep -Has '' /etc/os-release /usr/lib/os-release /etc/centos-release /etc/machine-id \
    /var/lib/dbus/machine-id /etc/hosts /etc/resolv.conf /etc/salt/grains \
    /proc/sys/kernel/version /proc/meminfo /proc/cmdline /proc/1/comm \
    /sys/devices/system/cpu/online /sys/hypervisor/type /run/systemd/container \
    /sys/class/dmi/id/sys_vendor /sys/class/dmi/id/product_name /sys/class/dmi/id/product_uuid \
    /sys/class/dmi/id/product_serial /sys/class/dmi/id/bios_version /sys/fs/selinux/enforce
echo '@@ paths'
for path in /run/systemd/system /run/openrc /.dockerenv /run/.containerenv /sys/firmware/efi; do
    [ ! -e $path ] || echo $path
done
echo '@@ cpu'
[ ! -r /proc/cpuinfo ] || while read -r line && [ -n "$line" ]; do
    printf '%s\n' "$line"
done </proc/cpuinfo
echo '@@ uname'
uname -snrm
echo '@@ id'
id
echo '@@ addresses'
ip addr
echo '@@ routes'
grep -hsE '^[^[:space:]]+[[:space:]]00000000[[:space:]]|^0{32} 00 ' /proc/net/route /proc/net/ipv6_route
echo '@@ dpkg'
[ ! -e /etc/debian_version ] || dpkg --print-architecture
echo '@@ systemd'
[ ! -d /run/systemd/system ] || systemctl --version
printf '@@ environment\n%s\n%s\n' "$PATH" "${SHELL-}"
