# shellcheck shell=sh
# What the stand-ins on a simulated Node share. They keep their state in /opt/simulated.
home=/opt/simulated
read -r node <$home/node
etcd_tools=$(cat $home/real)/../../etcd-3.5/bin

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

register() { # ADDRESS VERSION [control-plane]
    labels=${3:+'"node-role.kubernetes.io/control-plane": ""'}
    api POST nodes '{"metadata": {"name": "'"$node"'", "labels": {'"$labels"'}},
        "status": {"allocatable": {"pods": "110"}, "addresses": [{"type": "InternalIP", "address": "'"$1"'"}]}}'
    report_kubelet "$2"
}

# What `kubeadm join` leaves on a host that was a Node before. It takes a token that the cluster has.
rejoin() { # CONFIG VERSION
    address=$(sed -n 's/.*advertiseAddress: \([0-9.]*\).*/\1/p' $home/init.yaml) role=''
    api GET "namespaces/kube-system/secrets/bootstrap-token-$(grep -o '"token": *"[^.]*' "$1" | tail -c 7)" >/dev/null
    if grep -q controlPlane "$1"; then
        api GET namespaces/kube-system/secrets/kubeadm-certs >/dev/null
        pki=/etc/kubernetes/pki/etcd role=control-plane
        until "$etcd_tools/etcdctl" --endpoints https://192.0.2.101:2379 --cacert $pki/ca.crt --cert $pki/peer.crt \
            --key $pki/peer.key member add "$node" --peer-urls "https://$address:2380" >$home/added; do sleep 1; done
        peers=$(sed -n 's/^ETCD_INITIAL_CLUSTER="\(.*\)"/\1/p' $home/added)
        sed -i "/--initial-cluster-state/d; s|--initial-cluster=.*|--initial-cluster=$peers\n    - --initial-cluster-state=existing|" $home/reset/etcd.yaml
        mv $home/reset/* /etc/kubernetes/manifests
    fi
    register "$address" "$2" $role
    touch /etc/kubernetes/kubelet.conf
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
