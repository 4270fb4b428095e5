{% set work = pillar.root ~ '/work' %}
remote:
  cmd.run:
    - name: |
        set -e; mkdir -p {{ work }}/remote; cd {{ work }}/remote; git init -q -b main
        save() { echo $1 >file; git add file; git -c user.name=a -c user.email=a@example.test commit -qm $1; }
        save one; git tag v1; git checkout -qb side; save side; git checkout -q main; save two
        for name in behind edited forced; do git clone -q . ../$name; done
        save three
        echo mine | tee ../edited/file >../forced/file; mkdir ../taken; touch ../taken/mine
    - creates: {{ work }}
{% for name, args in [('head', {}), ('tag', {'rev': 'v1'}), ('side', {'rev': 'side', 'branch': 'side'}), ('behind', {}),
                      ('edited', {}), ('forced', {'force_reset': true}), ('taken', {}), ('unknown', {'rev': 'nothing'})] %}
{{ name }}:
  git.latest:
    - name: file://{{ work }}/remote
    - target: {{ work }}/{{ name }}
{%- for key, value in args.items() %}
    - {{ key }}: {{ value }}
{%- endfor %}
{% endfor %}
# The second run looks at what the first has left, and then takes it away.
seen:
  cmd.run:
    - name: cd {{ work }}; if [ -e ../seen ]; then rm -rf {{ work }}; else grep . */file >../seen; fi
