{%- from 'maintenance/map.jinja' import task %}

# kubeadm only warns if it cannot remove the member, and erases the folder that kubeadm-config names.
kubeadm-reset:
  cmd.run:
    - name: {{ ((salt['kubeadm.host']().paths.kubeadm or 'kubeadm') | quote ~ ' reset --force --skip-phases remove-etcd-member') | json }}
    - failhard: true
{%- if task.data_dir %}

etcd-data:
  file.directory:
    - name: {{ task.data_dir | json }}
    - clean: true
    - exclude_pat: lost+found
{%- endif %}
