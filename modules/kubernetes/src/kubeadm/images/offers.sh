# shellcheck shell=sh
# `ask IMAGE` prints the HTTP status of its manifest at each of containerd's mirrors and at its
# registry; 000 is no answer. `detour` means that the runtime may get there in a way that curl lacks.
types='application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json'
types="$types, application/vnd.docker.distribution.manifest.list.v2+json"
types="$types, application/vnd.docker.distribution.manifest.v2+json"
silent=
quoted_after() { sed -n "s/^[[:space:]]*$1[\"']\([^\"']*\)[\"'].*/\1/p" "$settings" 2>/dev/null; }
ask() {
    printf '\0%s\n' "$1"
    command -v curl >/dev/null || { echo no-curl && return; }
    registry=${1%%/*} rest=${1#*/}
    settings=/etc/containerd/certs.d/$registry/hosts.toml
    [ -e "$settings" ] || settings=/etc/containerd/certs.d/_default/hosts.toml
    mirrors=$(quoted_after '\[host\.') last=$(quoted_after 'server *= *')
    for server in $mirrors "${last:-$registry}"; do
        case $server in http://* | https://*) ;; *) server=https://$server ;; esac
        server=${server%/} && server=${server%/v2}
        case $silent in *" $server "*) printf '000 ' && continue ;; esac
        status=$(curl -sILo /dev/null -w '%{http_code}' --connect-timeout 5 --max-time 20 \
            -H "Accept: $types" --url "$server/v2/${rest%:*}/manifests/${rest##*:}?ns=$registry")
        printf '%s ' "$status"
        [ "$status" != 200 ] || return 0
        [ "$status" != 000 ] || silent="$silent $server "
    done
    if grep -qsE '^[^#]*(ca|client|skip_verify|override_path) *=' "$settings" ||
        [ -e "/etc/containers/certs.d/$registry" ] ||
        grep -rqsiE '^[^#]*(registry\.mirrors\.|registry\.configs\.|registry\.mirror\]|https_proxy=)' \
            /etc/containerd/config.toml /etc/containers/registries.conf* /etc/sysconfig/crio \
            /etc/systemd/system/containerd.service.d /etc/systemd/system/crio.service.d; then
        echo detour
    fi
}
