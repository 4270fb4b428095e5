folder:
  cmd.run:
    - name: mkdir -p {{ pillar.root }}/work/in; cd {{ pillar.root }}/work; touch a in/b
    - creates: {{ pillar.root }}/work
one:
  acl.present:
    - name: {{ pillar.root }}/work/a
    - acl_type: user
    - acl_name: daemon
    - perms: rw
all:
  acl.present:
    - name: {{ pillar.root }}/work/in
    - acl_type: group
    - acl_name: daemon
    - perms: rx
    - recurse: true
default:
  acl.present:
    - name: {{ pillar.root }}/work/in
    - acl_type: default:user
    - acl_name: daemon
    - perms: r
gone:
  acl.absent:
    - name: {{ pillar.root }}/work/a
    - acl_type: user
    - acl_name: nobody
# The second run looks at what the first has left, and then takes it away.
seen:
  cmd.run:
    - name: |
        cd {{ pillar.root }}/work
        if [ -e ../seen ]; then rm -rf {{ pillar.root }}/work; else { getfacl -c a in in/b; } >../seen 2>&1; fi
