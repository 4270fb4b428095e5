{% macro case(id) %}{{ id }}: {test.nop: [text: {{ caller() | json }}]}{% endmacro %}

{% call case('case1') %}
{{ ' a b  c '.split(None, 1) }}
{{ ' a b  c '.rsplit(None, 1) }}
{{ 'a,b,'.split(',') }}
{{ ''.split() }}
{{ 'a.b.c'.rpartition('.') }}
{{ 'a'.partition('.') }}
{{ 'a\nb\n'.splitlines() }}
{% endcall %}

{% call case('case2') %}
{{ 'éab'.find('b') }}
{{ 'abab'.rfind('a') }}
{{ 'abab'.index('a', 1) }}
{{ 'abab'.count('ab') }}
{{ 'a'.find('z') }}
{{ 'abc'.startswith('b', 1) }}
{% endcall %}

{% call case('case3') %}
{{ 'a'.ljust(3, '.') }}
{{ 'a'.rjust(3) }}
{{ 'ab'.center(5, '*') }}
{{ 'a'.center(4, '*') }}
{{ '-5'.zfill(4) }}
{{ "it's aB".title() }}
{{ 'aB'.swapcase() }}
{{ 'aB c'.capitalize() }}
{% endcall %}

{% call case('case4') %}
{{ ''.isdigit() }}
{{ 'a1'.isalnum() }}
{{ 'a1'.islower() }}
{{ 'Ab'.istitle() }}
{{ 'v1'.removeprefix('v') }}
{{ 'a.c'.removesuffix('.c') }}
{{ 'é'.encode('utf-8').decode('utf-8') }}
{% endcall %}

{% call case('case5') %}
{{ '{0}{0!r}{1[a]}{1.a}{{}}{2:.2f}{3:,}{4:<{5}}|{6:04x}'.format('s', {'a': 1}, 1.005, 1234567, 'l', 3, 255) }}
{{ '{} {}'.format(none, [true]) }}
{% endcall %}

{% call case('case6') %}
{{ '%-4s|%4s|%r|%x|%o|%e|%+d|%s|%d' % ('a', 'b', 'c', 255, 8, 1234.5, 3, [1], 2.9) }}
{{ '%s' % [1, 2] }}
{{ '%s' % none }}
{{ '%(a)s' | format(a=1) }}
{% endcall %}

{% call case('case7') %}
{% set l = [3, 1] %}{% do l.insert(-1, 9) %}{% do l.insert(99, 2) %}{% do l.remove(1) %}{% do l.sort(reverse=true) %}{{ l }}
{{ l.index(3) }}
{{ l.count(9) }}
{{ l.pop(0) }}{% do l.reverse() %}{{ l.append(1) }}
{{ l }}
{% endcall %}

{% call case('case8') %}
{% set d = dict([('a', 1)], b=2) %}{% do d.update([('c', 3)]) %}{{ d.popitem() }}
{{ d.values() | list }}
{{ d.items() | list }}
{{ d.fromkeys('xy', 0) }}{% do d.clear() %}{{ d }}
{% endcall %}

{% call case('case9') %}
{% set a = [1] %}{% set b = a + [2] %}{% set c = 'x'.split() %}{% set e = a | list %}{% do a.append(0) %}{% do c.append('y') %}{{ b }}
{{ c }}
{{ e }}
{% endcall %}
