# shellcheck shell=sh disable=SC2016,SC2012
# How kubeadm has set this host up. Each part starts with a NUL and a line that names it.
part() { printf '\0%s\n' "$1"; }
part uid && id -u
part machine && uname -m
for program in kubeadm kubelet kubectl crictl ctr podman systemctl; do
    part "path $program" && command -v $program
done
for component in kube-apiserver kube-controller-manager kube-scheduler etcd; do
    part "manifest $component" && cat /etc/kubernetes/manifests/$component.yaml
done 2>/dev/null
part files && ls -d /etc/kubernetes/kubelet.conf /etc/kubernetes/admin.conf 2>/dev/null
part apt && dpkg-query -W -f '${db:Status-Status} ${Package}\n' kubelet kubectl 2>/dev/null |
    sed -n 's/^installed //p'
# On a host of apt's, rpm would make itself an empty database.
part dnf && ! { command -v apt-get && [ -s /var/lib/dpkg/status ]; } >/dev/null &&
    command -v dnf >/dev/null &&
    rpm -qa --qf '%{NAME}\n' kubelet kubectl 2>/dev/null
# In the order that systemd reads them: a drop-in in /etc hides the package's of the same name.
units=$(ls /usr/lib/systemd/system/kubelet.service /etc/systemd/system/kubelet.service 2>/dev/null | tail -n 1
    for file in /etc/systemd/system/kubelet.service.d/*.conf /usr/lib/systemd/system/kubelet.service.d/*.conf; do
        echo "${file##*/} $file"
    done | sort -s -u -k 1,1 | cut -d ' ' -f 2)
# shellcheck disable=SC2086,SC2046
part kubelet && grep -sHv '^[[:space:]]*[#;]' $units $({
    printf '%s\n' /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet /etc/sysconfig/kubelet
    sed -n 's/^EnvironmentFile=-\{0,1\}//p' $units 2>/dev/null
} | sort -u)
part 'kubelet config' && cat /var/lib/kubelet/config.yaml 2>/dev/null
part 'control-plane pods' && grep -sHE '^ +component: (kube-apiserver|kube-controller-manager|kube-scheduler|etcd)' \
    /etc/kubernetes/manifests/*
part kernel && uname -r
part cgroup && stat -fc %T /sys/fs/cgroup
part certificate && sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' \
    /var/lib/kubelet/pki/kubelet-client-current.pem 2>/dev/null
:
