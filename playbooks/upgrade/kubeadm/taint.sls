# So that a pod moves once, to a Node that has had its turn.
{%- from 'upgrade/kubeadm/map.jinja' import node %}
{%- if salt['release.state']('kubernetes') == 'waiting' %}

taint:
  kubernetes.node_taint_present:
    - name: saltern/awaiting-upgrade
    - node: {{ node | json }}
    - effect: PreferNoSchedule
    - retry: {attempts: 10, interval: 3}
{%- endif %}
