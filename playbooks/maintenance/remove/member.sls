{%- from 'maintenance/map.jinja' import task %}
{%- from 'maintenance/etcd.jinja' import members_absent %}
{{ members_absent({'names': [task.node], 'addresses': task.addresses}, salt['kubeadm.host']().etcd or {}) }}
