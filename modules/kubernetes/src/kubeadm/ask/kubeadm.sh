# shellcheck shell=sh disable=SC2154
# Has kubeadm name its images, and write into $scratch what it would write on this host.
ask() { # PART ARGUMENT...
    name=$1 && shift
    if KUBEADM_INIT_DRYRUN_DIR=$scratch/out timeout 60 "$program" "$@" --config "$scratch/config" \
        >"$scratch/said" 2>"$scratch/errors" </dev/null; then
        part "$name" && cat "$scratch/said"
    else
        part "error $name" && cat "$scratch/errors"
    fi
}
render() { ask "$1" init phase "$@" --dry-run; }
mkdir -m 700 "$scratch/out"
part version && "$program" version -o short
ask images config images list
render kubelet-start
if $is_control_plane; then
    render control-plane all
    ! $has_etcd || render etcd local
    for addon in coredns kube-proxy; do ask "addon $addon" init phase addon $addon --print-manifest; done
fi
for file in "$scratch"/out/*.yaml; do
    [ ! -e "$file" ] || { part "file ${file##*/}" && cat "$file"; }
done
