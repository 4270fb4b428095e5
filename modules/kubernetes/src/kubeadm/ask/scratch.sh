# shellcheck shell=sh disable=SC2154,SC2317
# Makes $scratch, a folder in which programs can run. Hardened hosts mount the usual ones noexec.
part() { printf '\0%s\n' "$1"; }
refuse() { echo "$1" >&2; exit 1; }
receive() {
    cat >"$program" || exit
    [ "$(sha256sum <"$program")" = "$1  -" ] || refuse 'the copy on the host has the wrong checksum'
    chmod 700 "$program"
}
scratch=
trap 'cd /; rm -rf "$scratch"' EXIT
trap 'exit 143' HUP TERM
for place in /var/tmp /tmp /var/lib /opt /usr/local/bin /root; do
    scratch=$(mktemp -d "$place/.saltern.XXXXXX" 2>/dev/null) || continue
    echo '#!/bin/sh' >"$scratch/try" && chmod 700 "$scratch/try" && "$scratch/try" 2>/dev/null &&
        [ "$(df -Pk "$scratch" | awk 'NR == 2 { print $4 }')" -gt 400000 ] && break
    rm -rf "$scratch"
    scratch=
done
[ "$scratch" ] || refuse 'no temporary folder has 400 MB free and is mounted without noexec'
