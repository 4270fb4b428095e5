{% macro case(id) %}{{ id }}: {test.nop: [text: {{ caller() | json }}]}{% endmacro %}

{% call case('case1') %}
{{ salt['pillar.item']('app:z', 'no') }}
{{ salt['pillar.keys']('app') }}
{{ salt['grains.item']('os') }}
{{ salt['grains.has_value']('site:rack') }}
{{ salt['grains.equals']('site:rack', '7') }}
{{ salt['pillar.get']('app:l', [0, 1], merge=true) }}
{{ salt['pillar.filter_by']({1: 'one'}, 'app:z') }}
{% endcall %}

{% call case('case2') %}
{{ salt['config.get']('site', merge='recurse') | json }}
{{ salt['config.option']('os') }}
{{ salt['config.option']('no') }}
{{ salt['config.get']('id') }}
{{ salt['config.get']('site:owner', 'd', omit_pillar=true) }}
{% endcall %}

{% call case('case3') %}
{{ salt['match.glob']('node*') }}
{{ salt['match.grain']('roles:web') }}
{{ salt['match.compound']('G@os:Debian and not db*') }}
{{ salt['match.list']('a,node1') }}
{{ salt['match.filter_by']({'db*': 1, 'node*': 2}) }}
{{ salt['match.search_by']({'r': ['node*'], 's': ['x']}) }}
{% endcall %}

{% call case('case4') %}
{{ salt['defaults.update']({'n': {'l': [2]}, 'm': none}, {'l': [1], 'k': 0}) }}
{{ salt['slsutil.merge_all']([{'a': 1}, {'b': 2}]) }}
{{ salt['slsutil.merge']({'a': 1}, {'a': 2}, 'list') }}
{{ salt['slsutil.update']({'a': {'x': 1} }, {'a': {'y': 2} }) }}
{% endcall %}

{% call case('case5') %}
{{ salt['slsutil.banner']() }}
{{ salt['slsutil.banner'](40, ' *', '*', '/*', ' */', 'T', 'some text') }}
{{ salt['slsutil.boolstr'](1, 'yes') }}
{{ salt['log.info']('x') }}
{% endcall %}

{% call case('case6') %}
{{ salt['slsutil.serialize']('yaml', {'b': [1], 'a': 'é'}) }}
{{ salt['slsutil.serialize']('yaml', {'b': [1]}, default_flow_style=false) }}
{{ salt['slsutil.deserialize']('json', '[1]') }}
{{ salt['slsutil.renderer'](string='{{ v }}', default_renderer='jinja', v=3) }}
{% endcall %}

{% call case('case7') %}
{{ salt['hashutil.sha256_digest']('a') }}
{{ salt['hashutil.digest']('a') }}
{{ salt['hashutil.base64_encodestring']('a' * 60) }}
{{ salt['hashutil.base64_b64decode']('YQ==') }}
{% endcall %}

{% call case('case8') %}
{{ salt['cp.list_master'](prefix='lib/sub') }}
{{ salt['cp.list_master_dirs'](prefix='lib') }}
{{ salt['slsutil.file_exists']('lib') }}
{{ salt['slsutil.dir_exists']('lib') }}
{{ salt['slsutil.findup']('lib/sub', 'defaults.yaml') }}
{{ salt['defaults.get']('lib:a:b') }}
{{ salt['cp.get_file_str']('salt://lib/defaults.yaml') }}
{% endcall %}

{% call case('serialize-sorts') %}
{{ salt['slsutil.serialize']('yaml', pillar.app) }}
{% endcall %}

{% call case('time') %}{{ salt['status.time']('%Y%m') | length }}{% endcall %}
