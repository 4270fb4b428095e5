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

api() { # METHOD PATH BODY
    type=application/json
    [ "$1" != PATCH ] || type=application/merge-patch+json
    curl -fsS -o /dev/null --cacert $home/ca.crt --cert $home/admin.crt --key $home/admin.key \
        -X "$1" -H "Content-Type: $type" -d "$3" "https://192.0.2.100:6443/api/v1/$2"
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
    api PATCH namespaces/kube-system/configmaps/kubeadm-config '{"data": {"ClusterConfiguration":
        "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v'"$1"'\n"}}'
}
