{%- from 'maintenance/map.jinja' import script %}

stop-control-plane: {{- script(['stop', '/etc/kubernetes/tmp/removed', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler']) }}
