{% macro case(id) %}{{ id }}: {test.nop: [text: {{ caller() | json }}]}{% endmacro %}

{% call case('case1') %}
{% if true: %}a{% else: %}b{% endif %}
{% endcall %}

{% call case('case2') %}{% include 'case2.jinja' %}{% endcall %}

{% call case('case3') %}{% include 'case3.jinja' %}{% endcall %}

{% call case('case4') %}{% include 'case4.jinja' %}{% endcall %}

{% call case('case5') %}{% include 'case5.jinja' %}{% endcall %}

{% call case('case6') %}{% include 'case6.jinja' %}{% endcall %}

{% call case('case7') %}
{% for n in [{'v': 1, 'c': [{'v': 2, 'c': []}]}] recursive %}{{ n.v }}@{{ loop.depth }}({{ loop(n.c) }}){% endfor %}
{% endcall %}

{% call case('case8') %}
{% for a, (b, c) in [(1, (2, 3))] %}{{ a }}{{ b }}{{ c }}{% endfor %}{% for a in [] %}x{% else %}none{% endfor %}
{% endcall %}

{% call case('case9') %}
{% for a in [1, 1, 2] %}{{ loop.cycle('x', 'y') }}{{ loop.changed(a) }}{{ loop.revindex }}{{ loop.previtem is defined }}{{ loop.nextitem | default('-') }}{% endfor %}
{% endcall %}

{% call case('case10') %}
{% set a, b = 'x y'.split() %}{% set t = 1, 2 %}{{ b }}{{ a }}{{ t }}{{ (1,) }}{{ () }}
{% endcall %}

{% call case('case11') %}
{% set a = 1 %}{% with a = 2, b = a %}{{ a }}{{ b }}{% endwith %}{{ a }}{% with %}x{% endwith %}
{% endcall %}

{% call case('case12') %}
{% for i in range(4) %}{% with j = i %}{% if j == 1 %}{% continue %}{% elif j == 3 %}{% break %}{% endif %}{{ j }}{% endwith %}{% endfor %}{{ j is defined }}
{% endcall %}

{% call case('case13') %}
{% set t | upper | replace('A', '-') %}abc{% endset %}{{ t }}{% filter upper %}x{{ 'y' }}{% endfilter %}
{% endcall %}

{% call case('case14') %}
{{ 'a' if false }}|{{ ('a' if false) is defined }}|{{ ('a' if false) ~ 'b' }}|{{ 1 < 2 < 3 }}|{{ 1 not in [1] }}|{{ none or 0 or 'x' }}|{{ 1 and [] }}
{% endcall %}

{% call case('case15') %}
{% do 1 + 1 %}{% do [] %}{% profile as 'p' %}{% set inside = 1 %}{% endprofile %}{{ inside }}
{% endcall %}

{% call case('case16') %}
{{ 'a\/b\d' }} {{ "q\"" 'r' }} {{ 1_000 }} {{ 1e3 }} {{ 0x1f }} {{ 1e22 }} {{ 2.0 }} {{ -2 ** 2 }} {{ 2 ** -1 }} {{ 7.5 // 2 }} {{ -7.5 % 2 }}
{% endcall %}

{% call case('case17') %}{% include 'case17.jinja' %}{% endcall %}

{% call case('case18') %}
{% set j = joiner('|') %}{% set c = cycler(1, 2) %}{% for i in range(3) %}{{ j() }}{{ c.next() }}{% endfor %}{{ c.current }}
{% endcall %}

{% call case('case19') %}
{{ none.x is defined }}{{ {}.x is mapping }}{{ [].append is defined }}{{ {}.items is defined }}{{ 'a'.items is defined }}{{ [1][5] | default('d') }}{{ nope is none }}
{% endcall %}

{% call case('case20') %}
{{ 'pillar.get' in salt }}{{ 'no.such' in salt }}{{ salt['no.such'] is defined }}{{ salt.grains.get('os') }}{{ opts.id }}{{ saltenv }}
{% endcall %}

{% call case('case21') %}
{{ {1: 'a'}[1.0] }}{{ {(1, 2): 'b'}[(1, 2)] }}{{ 1 == 1.0 }}{{ [1] == (1,) }}{{ {'a': [1]} == {'a': [1]} }}{{ [1, 2] < [1, 3] }}{{ true + 1 }}{{ 'a' * true }}{{ [0] * 2 }}
{% endcall %}

{% call case('case22') %}
{% set l = [0, 1, 2, 3, 4] %}{{ l[::-2] }}{{ l[3:0:-1] }}{{ l[-9:9] }}{{ l[:-9:-1] }}{{ l[-2:] }}{{ l[9::-1] }}{{ 'héé'[-1] }}{{ l.1 }}
{% endcall %}

{% call case('case23') %}
{{ {'a': 'x\ny', 'b': ['x\ny', {'c': 'é\t'}]} }}
{% endcall %}
