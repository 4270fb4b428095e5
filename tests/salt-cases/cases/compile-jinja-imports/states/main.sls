{% macro case(id) %}{{ id }}: {test.nop: [text: {{ caller() | json }}]}{% endmacro %}

{% call case('case1') %}{% include 'case1.jinja' %}{% endcall %}

{% call case('case2') %}{% include 'case2.jinja' %}{% endcall %}

{% call case('case3') %}{% include 'case3.jinja' %}{% endcall %}

{% call case('case4') %}{% include 'case4.jinja' %}{% endcall %}
