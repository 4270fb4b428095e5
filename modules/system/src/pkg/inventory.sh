# shellcheck shell=sh disable=SC2016
# Prints each package as: NAME VERSION SELECTION FLAG STATUS
set -e
if command -v apt-get >/dev/null && [ -s /var/lib/dpkg/status ]; then
    printf '@@ manager\napt\n'
    dpkg --print-architecture
    echo '@@ packages'
    dpkg-query -W -f '${Package}:${Architecture} ${Version} ${Status}\n'
    # dpkg's own journal is empty unless it is at work, or was cut short.
    set -- /var/lib/dpkg/updates/[0-9]*
    if [ -e "$1" ] && ! grep -q ":$(stat -c %i /var/lib/dpkg/lock) " /proc/locks; then
        printf '@@ interrupted\nyes\n'
    fi
elif dnf=$(command -v dnf); then
    echo '@@ manager'
    case $(readlink -f "$dnf") in *dnf5) echo dnf5 ;; *) echo dnf ;; esac
    uname -m
    echo '@@ packages'
    rpm -qa --qf '%{NAME}.%{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE} install ok installed\n'
    echo '@@ locks'
    grep -hs '' /etc/dnf/plugins/versionlock.list /etc/dnf/versionlock.toml || :
fi
