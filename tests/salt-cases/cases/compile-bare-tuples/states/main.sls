{% for n in 'a', 'b', 'c' if n != 'b' %}
{{ n }}: test.nop
{% endfor %}
{% for key, value in ('d', 1), ('e', 2): %}
{{ key }}{{ value }}: test.nop
{% endfor %}
{% for n in 'f', %}
{{ n }}: test.nop
{% endfor %}
{% for n in ['g'] if n %}
{{ n }}: test.nop
{% endfor %}
{% set pair = 1, 2 %}
printed:
  test.nop:
    - text: "{{ 1, pair[1] }}"
