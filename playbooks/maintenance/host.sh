#!/bin/sh
# What `saltern cluster` does on a host with no API. Each function may be run again.
set -eu
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/opt/bin
manifests=/etc/kubernetes/manifests

# prepare WORK IMAGE FLAG...: makes a member's data from WORK/etcd.db, with the etcdutl of its own image.
prepare() {
    work=$1 image=$2
    shift 2
    [ ! -e "$work/prepared" ] || return 0
    rm -rf "$work/new"
    set -- snapshot restore /work/etcd.db --data-dir /work/new "$@"
    if command -v ctr >/dev/null && ctr -n k8s.io images list -q | grep -qxF "$image"; then
        ctr -n k8s.io run --rm --mount "type=bind,src=$work,dst=/work,options=rbind:rw" \
            "$image" "saltern-restore-$$" /usr/local/bin/etcdutl "$@"
    elif command -v podman >/dev/null; then
        podman run --rm --pull never --network none --security-opt label=disable --volume "$work:/work" \
            --entrypoint /usr/local/bin/etcdutl "$image" "$@"
    else
        echo "neither ctr nor podman has the image $image; pull it with 'kubeadm config images pull'" >&2
        return 1
    fi
    sync && : >"$work/prepared"
}

# The processes of a static pod are on the host's own network.
processes() {
    for process in /proc/[0-9]*; do
        read -r name <"$process/comm" || continue
        [ "$name" = "$(printf %.15s "$1")" ] || continue
        [ "$(readlink "$process/ns/net")" != "$(readlink /proc/1/ns/net)" ] || echo "${process#/proc/}"
    done 2>/dev/null
}

# stop FOLDER COMPONENT...: moves their manifests there. A kubelet that is down ends no pod.
stop() {
    folder=$1 waited=0
    shift
    mkdir -p "$folder"
    for component; do [ ! -e "$manifests/$component.yaml" ] || mv "$manifests/$component.yaml" "$folder"; done
    while left=$(for component; do processes "$component"; done) && [ -n "$left" ]; do
        waited=$((waited + 1))
        # shellcheck disable=SC2086
        case $waited in
        60) kill $left || : ;;
        120) kill -KILL $left || : ;;
        150) echo "these processes do not end:" $left >&2 && return 1 ;;
        esac
        sleep 1
    done
}

# start FOLDER COMPONENT...
start() {
    folder=$1
    shift
    for component; do [ ! -e "$folder/$component.yaml" ] || mv "$folder/$component.yaml" "$manifests"; done
    rmdir "$folder" 2>/dev/null || :
    systemctl restart kubelet
}

# swap WORK DATA: the old data stays in WORK.
swap() {
    [ -e "$1/prepared" ] || { echo "$1 has no restored data" >&2 && return 1; }
    [ -e "$1/new/member" ] || return 0
    [ -z "$(processes etcd)" ] || { echo 'etcd still runs' >&2 && return 1; }
    [ ! -e "$2/member" ] || mv "$2/member" "$1/old-member"
    mv "$1/new/member" "$2/member"
    sync
}

"$@"
