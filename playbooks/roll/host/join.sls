# On the new server. For the control plane, kubeadm adds and promotes the etcd member itself.
{% set group, server, join = pillar.rolling.group, pillar.rolling.server, pillar.rolling.join %}
{% set version = join.get('version') or salt['program.version']('kubeadm') %}
{% if not version %}{{ raise('the new server has no kubeadm: put it in the image, or install it with the `states` of the group') }}{% endif %}
{% set own = group.join_config or {} %}

{% set config = {
    'apiVersion': 'kubeadm.k8s.io/' ~ ('v1beta4' if version.split('.')[1] | int >= 31 else 'v1beta3'),
    'kind': 'JoinConfiguration',
    'discovery': {'bootstrapToken': {
        'apiServerEndpoint': join.endpoint, 'token': join.token, 'caCertHashes': [join.ca_hash]}},
} %}
{% set patches = salt['pillar.get']('maintenance:patches', '/etc/kubernetes/patches') %}
{% if salt['file.directory_exists'](patches) %}
{% do config.update({'patches': {'directory': patches}}) %}
{% endif %}
{% do config.update(own) %}
{% do config.update({'nodeRegistration': dict(own.get('nodeRegistration', {}), name=server.name)}) %}
{% if group.role == 'control-plane' %}
{% do config.update({'controlPlane': dict(
    own.get('controlPlane', {'localAPIEndpoint': {'advertiseAddress': server.addresses | first}} if server.addresses else {}),
    certificateKey=join.certificate_key)}) %}
{% endif %}

{# The file is private and short-lived. Standard input keeps the token off the command line. #}
kubeadm-join:
  cmd.run:
    - name: >-
        file=$(mktemp) && trap 'rm -f "$file"' EXIT && cat >"$file" && kubeadm join --config "$file"
    - stdin: {{ config | json | json }}
    - stdin_raw_newlines: true
    - creates: /etc/kubernetes/kubelet.conf
    - timeout: {{ pillar.rolling.options.validation_timeout }}
