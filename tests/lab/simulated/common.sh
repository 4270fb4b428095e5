# shellcheck shell=sh
# What the stand-ins on a simulated Node share. They keep their state in /opt/simulated.
home=/opt/simulated
read -r node <$home/node

log() { echo "$*" >>$home/log; }
has_fault() { [ -e "$home/faults/$1" ]; }

# A test that has made the fault `hold-NAME` sees `held`, and may kill the runner meanwhile.
hold() {
    while has_fault "hold-$1"; do : >$home/held && sleep 0.05; done
    rm -f $home/held
}

api() { # METHOD PATH [BODY]
    type=application/json output=/dev/null
    [ "$1" != PATCH ] || type=application/merge-patch+json
    [ "$1" != GET ] || output=-
    curl -fsS -o $output --cacert $home/ca.crt --cert $home/admin.crt --key $home/admin.key \
        -X "$1" -H "Content-Type: $type" ${3:+-d "$3"} "https://192.0.2.100:6443/api/v1/$2"
}

# What this host's own API server answers, which is `openssl s_server` on that folder.
answer() { # PATH STATUS BODY
    printf 'HTTP/1.1 %s -\r\nConnection: close\r\nContent-Length: %s\r\n\r\n%s' "$2" ${#3} "$3" >$home/api/.new
    mv $home/api/.new "$home/api/$1"
}

report_kubelet() { # VERSION
    api PATCH "nodes/$node/status" '{"status": {"nodeInfo": {"kubeletVersion": "v'"$1"'"}, "conditions":
        [{"type": "Ready", "status": "True", "lastHeartbeatTime": "'"$(date -u +%FT%TZ)"'"}]}}'
}

run_control_plane() { # VERSION
    sed -i "s/\(image: .*kube-.*:v\).*/\1$1/" /etc/kubernetes/manifests/kube-*.yaml
    answer version 200 '{"gitVersion": "v'"$1"'"}'
    api PATCH "namespaces/kube-system/pods/kube-apiserver-$node" \
        '{"spec": {"containers": [{"name": "a", "image": "registry.k8s.io/kube-apiserver:v'"$1"'"}]}}'
}

store_config() { # VERSION
    stored=namespaces/kube-system/configmaps/kubeadm-config
    api PUT $stored "$(api GET $stored | sed "s/kubernetesVersion: v[0-9.]*/kubernetesVersion: v$1/; /\"resourceVersion\"/d")"
}

quoted() { awk '{ gsub(/"/, "\\\""); printf "%s\\n", $0 }'; }
real_kubeadm() { "$(cat $home/real)/kubeadm" init phase "$@" --config $home/init.yaml; }

# Has the real kubeadm write the manifests afresh from init.yaml, and stores that configuration.
reconfigure() { # VERSION
    real_kubeadm control-plane all
    real_kubeadm etcd local
    run_control_plane "$1"
    api PATCH namespaces/kube-system/configmaps/kubeadm-config \
        '{"data": {"ClusterConfiguration": "'"$(sed '1,/^---/d' $home/init.yaml | quoted)"'"}}'
    store_config "$1"
}

# Its workload alone, as the real kubeadm prints it.
install_addon() { # NAME
    kind=Deployment objects=deployments
    [ "$1" = coredns ] || kind=DaemonSet objects=daemonsets
    real_kubeadm addon "$1" --print-manifest | sed '/^\[/d; s/^---/&\n/' |
        awk -v RS='---\n' "/(^|\\n)kind: $kind\\n/" |
        curl -fsS -o /dev/null --cacert $home/ca.crt --cert $home/admin.crt --key $home/admin.key -X PATCH \
            -H 'Content-Type: application/apply-patch+yaml' --data-binary @- \
            "https://192.0.2.100:6443/apis/apps/v1/namespaces/kube-system/$objects/$1?fieldManager=kubeadm"
}
