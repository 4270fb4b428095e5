{%- from 'upgrade/kubeadm/map.jinja' import options, node %}
{%- from 'upgrade/kubeadm/host.jinja' import drain_rules %}
{%- from 'upgrade/kubeadm/node.jinja' import is_upgraded %}
{%- if options.drain and not is_upgraded %}

drain:
  kubernetes.node_drained: {{- drain_rules() }}
    - timeout: {{ options.drain_timeout }}
    - advice: {{ [
        'Its kubelet is untouched. Fix that and resume, or add to `saltern resume` one of:',
        '  --set drain_timeout=' ~ options.drain_timeout * 3 ~ ', to wait longer',
        '  --last ' ~ grains['id'] | quote ~ ', to upgrade the other Nodes first',
        '  --set delete_pods=NAMESPACE/POD --reason TEXT, to delete one pod even if its eviction is blocked',
        '  --set allow_emptydir=NAMESPACE/NAME, or allow=emptydir or allow=bare-pods, to evict such pods',
      ] | join('\n') | json }}

# A Node that waits for the admin may as well carry its share.
give-back:
  kubernetes.node_uncordoned:
    - name: {{ node | json }}
    - onfail: [drain]
{%- endif %}
