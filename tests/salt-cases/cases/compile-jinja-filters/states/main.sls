{% macro case(id) %}{{ id }}: {test.nop: [text: {{ caller() | json }}]}{% endmacro %}

{% call case('case1') %}
{{ '3.7' | int }}
{{ 'x' | int(5) }}
{{ '0x1f' | int(base=16) }}
{{ ' 12 ' | int }}
{{ none | int }}
{{ '1e2' | float }}
{{ 'x' | float }}
{{ true | int }}
{{ '07' | to_num }}
{{ 'ff' | is_hex }}
{% endcall %}

{% call case('case2') %}
{{ 2.5 | round }}
{{ 2.675 | round(2) }}
{{ 3 | round }}
{{ 1250 | round(-2) }}
{{ 2.1 | round(0, 'ceil') }}
{{ -3 | abs }}
{{ [1, 2] | avg }}
{{ [{'n': 1}, {'n': 2}] | sum(attribute='n') }}
{{ [[1], [2]] | sum(start=[]) }}
{% endcall %}

{% call case('case3') %}
{{ 1 | filesizeformat }}
{{ 999 | filesizeformat }}
{{ 1500000 | filesizeformat }}
{{ 2048 | filesizeformat(true) }}
{{ '1.5G' | human_to_bytes }}
{{ '2 kB' | human_to_bytes(handle_metric=true) }}
{% endcall %}

{% call case('case4') %}
{{ 'a\n\nb\n' | indent(2) }}
{{ 'a\n\nb' | indent('> ', true, true) }}
{{ '' | indent(2, true) }}
{{ "it's a-b" | title }}
{{ 'xax' | trim('x') }}
{{ 'a' | center(4) }}
{{ 'aaa' | replace('a', 'b', 2) }}
{{ 12 | replace(1, 3) }}
{% endcall %}

{% call case('case5') %}
{{ 'one two three four five six' | truncate(12) }}
{{ 'one two three four five six' | truncate(12, true) }}
{{ 'one two-three fourfivesixseven x\n\ny' | wordwrap(8) }}
{{ 'a b_c, d' | wordcount }}
{% endcall %}

{% call case('case6') %}
{{ '<a href="x">\'&' | e }}
{{ {'a': '<', 'b': none} | xmlattr }}
{{ 'a b/é&' | urlencode }}
{{ {'a b': 'c/d', 'e': 1} | urlencode }}
{{ "it's" | quote }}
{{ 'a/b' | quote }}
{{ '' | quote }}
{% endcall %}

{% call case('case7') %}
{{ 'HTTPServerName' | to_snake_case }}
{{ 'a_big_name' | to_camelcase }}
{{ 'a_b' | to_camelcase(true) }}
{{ '/etc/' | path_join('/a', '../b') }}
{{ 1000000000 | strftime('%Y') }}
{{ 'a b' | contains_whitespace }}
{{ 'a' | skip }}
{% endcall %}

{% call case('case8') %}
{% set u = [{'n': 'b', 'g': 'X', 'a': 1}, {'n': 'A', 'g': 'x'}, {'n': 'c', 'g': 'a', 'a': 0}] %}{{ u | sort(attribute='n') | join(',', attribute='n') }}
{{ u | sort(attribute='g,n', reverse=true) | map(attribute='n') | join }}
{{ u | map(attribute='a', default=9) | list }}
{{ u | selectattr('a', 'defined') | rejectattr('a') | list }} {% for g in u | groupby('g') %}{{ g.grouper }}
{{ g.list | length }}{% endfor %}
{% endcall %}

{% call case('case9') %}
{{ [1, 2, 3] | select('odd') | list }}
{{ [1, 2, 3] | reject('>', 1) | list }}
{{ ['a', 'b'] | select('in', 'ax') | list }}
{{ ['ab', 'b'] | select('match', 'a') | list }}
{{ ['a'] | map('replace', 'a', 'b') | list }}
{{ none | select | list }}
{% endcall %}

{% call case('case10') %}
{{ {'b': 1, 'A': 2, 'C': 0} | dictsort }}
{{ {'b': 1, 'A': 2} | dictsort(by='value', reverse=true) }}
{{ ['b', 'C', 'a'] | sort }}
{{ ['b', 'C'] | sort(case_sensitive=true) }}
{{ ['b', 'C'] | max }}
{{ ['b', 'C'] | sorted_ignorecase }}
{{ nope | items | list }}
{% endcall %}

{% call case('case11') %}
{{ range(5) | batch(2, 'x') | list }}
{{ range(5) | slice(3) | list }}
{{ range(5) | slice(3, 0) | list }}
{{ range(5, 0, -2) | list }}
{{ [] | first | default('e') }}
{{ 'ab' | last }}
{{ 'ab' | reverse }}
{{ {'a': 1} | first }}
{{ 'a' | sequence }}
{% endcall %}

{% call case('case12') %}
{{ [1, [2, [3, none]], 'null'] | flatten }}
{{ [1, [2, [3]]] | flatten(1) }}
{{ [1, 2] | union([2, 3]) }}
{{ [1, 2] | intersect([2]) }}
{{ [1, 2] | difference([2]) }}
{{ [1, 2] | symmetric_difference([2, 3]) }}
{{ [[1], [1], 2] | unique }}
{{ [1, 2] | compare_lists([2, 3]) }}
{{ {'a': 1} | compare_dicts({'a': 2}) }}
{% endcall %}

{% call case('case13') %}
{{ [1, 2] | zip('abc') | list }}
{{ [1] | zip_longest('ab', fillvalue=0) | list }}
{{ 'abc' | permutations(2) | list }}
{{ 'abc' | combinations(2) | list }}
{{ 'ab' | combinations_with_replacement(2) | list }}
{{ 'ab' | product([1, 2]) | list }}
{{ 'abc' | compress([1, 0, 1]) | list }}
{% endcall %}

{% call case('case14') %}
{{ {} | set_dict_key_value('a:b', 1) | append_dict_key_value('a:l', 2) | extend_dict_key_value('a:l', [3]) | update_dict_key_value('m', {'k': 4}) }}
{{ {'a': 1} | to_entries | from_entries }}
{{ {80: {'a': [{'b': 1}]} } | traverse('80:a:b') }}
{{ 'a b' | method_call('split', ' ') }}
{% endcall %}

{% call case('case15') %}
{{ 'a' | md5 }}
{{ 'a' | sha1 }}
{{ 'a' | sha256 }}
{{ 'é' | base64_encode }}
{{ 'w6k=' | base64_decode }}
{{ 'a' | uuid }}
{{ 'a' | hmac_compute('k') }}
{{ 'a' | hmac('k', 'eA==') }}
{% endcall %}

{% call case('case16') %}
{{ 'xAb' | regex_search('a(b)(c)?', ignorecase=true) }}
{{ 'ab' | regex_search('b') }}
{{ 'a\nb' | regex_replace('^', '#', multiline=true) }}
{{ 'a.b c-d' | regex_escape }}
{{ 'web1' | check_whitelist_blacklist(['web*'], 'db.*') }}
{{ 'a' | substring_in_list(['bab']) }}
{% endcall %}

{% call case('case17') %}
{{ '192.0.2.1/24' | ipv4 }}
{{ ['::1', '2001:DB8::0:1', '10.0.0.1', 'x'] | ipaddr }}
{{ '10.0.0.1' | is_ip('private') }}
{{ ['127.0.0.1', '10.0.0.1'] | ipv4('lo') }}
{{ '192.0.2.1' | ip_host }}
{{ '192.0.2.0/30' | network_hosts }}
{{ '2001:db8::/126' | network_hosts }}
{{ '192.0.2.0/255.255.255.0' | network_size }}
{{ ['::1', 'h'] | ipwrap }}
{{ ['192.0.2.1', '10.0.0.1'] | filter_by_networks(['10.0.0.0/8']) }}
{{ 'x' | ipv4 }}
{% endcall %}

{% call case('case18') %}
{% set d = {'z': [], 'y': {}, 'x': ['1', 'a: b', 'é', none, 1.5, 'two\nlines', 'a:b', (1, 2)], 'long': 'word ' * 20 ~ 'end'} %}{{ d | yaml }}
{{ d | yaml(false) }}
{{ 'a' | yaml }}
{{ '' | yaml }}
{{ none | yaml }}
{{ odict([('b', 1), ('a', 2)]) | yaml }}
{{ ('{b: 1, a: 2}' | load_yaml) | yaml }}
{% endcall %}

{% call case('case19') %}
{{ pillar.app | yaml }}
{{ salt['pillar.get']('app') | yaml }}
{{ grains.site | yaml }}
{{ salt['slsutil.merge'](pillar.app, {'c': 1}) | yaml }}
{{ salt['slsutil.renderer'](string='{b: 1, a: 2}') | yaml }}
{{ {'b': 1, 'a': 2} | dict_to_sls_yaml_params }}
{% endcall %}

{% call case('case20') %}
{{ {'b': 'é', 'a': [1]} | json }}
{{ {'b': 'é', 'a': [1]} | json(false, 2) }}
{{ {'b': "é'", 'a': 1} | tojson(sort_keys=true) }}
{{ 'é\n"' | yaml_dquote }}
{{ "it's\nb" | yaml_squote }}
{{ 1.5 | yaml_encode }}
{{ true | yaml_encode }}
{{ {'b': 1, 'a': 'x'} | python }}
{% endcall %}

{% call case('case21') %}
{{ 1 is number }}
{{ true is integer }}
{{ 1.0 is float }}
{{ 'a' is iterable }}
{{ 1 is iterable }}
{{ {} is sequence }}
{{ (1,) is list }}
{{ 6 is divisibleby 3 }}
{{ 'a' is lower }}
{{ false is sameas false }}
{{ 0 is sameas false }}
{{ 1 is true }}
{{ range is callable }}
{{ 'json' is filter }}
{{ 1 is not equalto 2 }}
{% endcall %}
