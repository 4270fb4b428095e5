# The cluster that `saltern release check` invents for a release with `extends: kubeadm`.
kubernetes: {{ source }}
packages: {kubeadm: {{ source }}-1.1, kubelet: {{ source }}-1.1}
repository:
  kubeadm: [{{ version }}-1.1, {{ source }}-1.1]
  kubelet: [{{ version }}-1.1, {{ source }}-1.1]
files:
  /etc/apt/sources.list.d/kubernetes.list: deb https://pkgs.k8s.io/core:/stable:/v{{ source.rsplit('.', 1)[0] }}/deb/ /
hosts:
{%- for host in ['cp1', 'w1'] %}
  {{ host }}:
    lookups:
      kubeadm.host:
        root: true
        control_plane: {{ (host == 'cp1') | json }}
        paths: {kubeadm: /usr/bin/kubeadm, kubelet: /usr/bin/kubelet, kubectl: null}
        cert_dir: /etc/kubernetes/pki
        manager: apt
        packages: [kubeadm, kubelet]
        etcd: {endpoints: ['https://127.0.0.1:2379']}
        local_etcd: {{ (host == 'cp1') | json }}
        proxy: {}
{%- endfor %}
objects:
  - kind: ConfigMap
    metadata: {name: kubeadm-config, namespace: kube-system}
    data:
      ClusterConfiguration: |
        apiVersion: kubeadm.k8s.io/v1beta3
        kubernetesVersion: v{{ source }}
{%- for host in ['cp1', 'w1'] %}
  - kind: Node
    metadata:
      name: {{ host }}
      labels: {{ ({'node-role.kubernetes.io/control-plane': ''} if host == 'cp1' else {}) | json }}
    status:
      addresses: [{type: InternalIP, address: 192.0.2.1{{ loop.index }}}]
      nodeInfo: {kubeletVersion: v{{ source }}}
{%- endfor %}
  - {kind: DaemonSet, metadata: {name: kube-proxy, namespace: kube-system}}
  - {kind: Deployment, metadata: {name: coredns, namespace: kube-system}}

effects:
  # It is healthy, and passes each check that asks a program or a server.
{%- for id in [
      'health', 'host', 'images', 'kubeadm-config', 'kubelet-flags', 'kubelet-config', 'needs', 'removed-apis',
      'certificates', 'disk', 'kubelet-edits', 'etcd', 'etcd-data', 'manifests', 'addons', 'new-images',
      'api-server-gate', 'etcd-gate', 'etcd-before', 'api-server', 'etcd-after', 'api-servers-first',
      'final-api-server', 'final-certificates',
    ] %}
  {{ id }}: {result: unchanged}
{%- endfor %}
  # What these fetch or save is not compared.
{%- for id in ['snapshot', 'backup', 'fetch-kubeadm', 'fetch-packages', 'fetch-images'] %}
  {{ id }}: {result: unchanged}
{%- endfor %}
  kubeadm-plan: {result: unchanged}
  kubeadm-preflight: {result: unchanged}
  kubeadm-upgrade:
    idempotent: true
    files: {/var/lib/kubelet/config.yaml: for {{ version }}}
  restart-kubelet:
    result: changed
    idempotent: true
    services: {kubelet: running}
