{% from 'say.jinja' import say %}
{{ say('silence') }}
