# shellcheck shell=bash disable=SC2154
# Builds apt repositories that stand in for pkgs.k8s.io: the same layout, package names, version
# numbers, paths and units, around conda-forge's binaries. Nothing is compressed.

# Packs the files in $stage, and empties it.
pack() { # NAME VERSION DEPENDS REPOSITORY
    local architecture
    architecture=$(dpkg --print-architecture)
    mkdir -p "$stage/DEBIAN" "$4/$architecture"
    printf '%s\n' "Package: $1" "Version: $2-1.1" "Architecture: $architecture" "Depends: $3" \
        "Installed-Size: $(du -sk "$stage" | cut -f1)" 'Maintainer: lab@example.test' \
        "Description: $1 for the lab" >"$stage/DEBIAN/control"
    dpkg-deb --build -Znone "$stage" "$4/$architecture" >/dev/null
    rm -r "$stage"
}

stage_file() { install -D -m 644 /dev/stdin "$stage$1"; }

kubelet_package() { # VERSION REPOSITORY
    install -D "$cache/kubernetes-$1/bin/kubelet" "$stage/usr/bin/kubelet"
    mkdir -p "$stage/etc/kubernetes/manifests"
    echo KUBELET_EXTRA_ARGS= | stage_file /etc/default/kubelet
    echo /etc/default/kubelet | stage_file /DEBIAN/conffiles
    printf '%s\n' '[Unit]' 'Description=kubelet' '[Service]' 'ExecStart=/usr/bin/kubelet' 'Restart=always' \
        'StartLimitInterval=0' 'RestartSec=10' '[Install]' 'WantedBy=multi-user.target' |
        stage_file /lib/systemd/system/kubelet.service
    pack kubelet "$1" 'iptables, kubernetes-cni' "$2"
}

kubeadm_package() { # VERSION REPOSITORY
    install -D "$cache/kubernetes-$1/bin/kubeadm" "$stage/usr/bin/kubeadm"
    stage_file /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'UNIT'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
UNIT
    pack kubeadm "$1" libc6 "$2"
}

kubectl_package() { # VERSION REPOSITORY
    install -D "$cache/kubectl-$1/bin/kubectl" "$stage/usr/bin/kubectl"
    pack kubectl "$1" libc6 "$2"
}

cni_package() { # REPOSITORY
    install -D -t "$stage/opt/cni/bin" "$cache"/runc/usr/lib/cni/{bridge,host-local,loopback}
    pack kubernetes-cni 1.1.1 libc6 "$1"
}

sign_repository() ( # REPOSITORY
    cd "$1" || exit
    dpkg-scanpackages --multiversion . >Packages 2>/dev/null
    printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" \
        "$(sha256sum Packages | cut -d' ' -f1)" "$(wc -c <Packages)" >Release
    gpg --clearsign <Release >InRelease
    gpg --armor --export >Release.key
)

apt_repositories() { # VERSION... FOLDER
    local folder=${*: -1} version repository
    local stage=$folder/stage
    local -x GNUPGHOME=$folder/gnupg
    install -d -m 700 "$GNUPGHOME"
    chmod 755 "$folder"
    gpg --quiet --batch --passphrase '' --quick-generate-key lab@example.test rsa2048 sign never 9>&-
    for version in "${@:1:$#-1}"; do
        repository=$folder/core:/stable:/v${version%.*}/deb
        kubelet_package "$version" "$repository"
        kubeadm_package "$version" "$repository"
        kubectl_package "$version" "$repository"
    done
    for repository in "$folder"/core:/stable:/*/deb; do
        cni_package "$repository"
        sign_repository "$repository" 9>&-
    done
    gpgconf --kill gpg-agent
    rm -rf "$GNUPGHOME"
}
