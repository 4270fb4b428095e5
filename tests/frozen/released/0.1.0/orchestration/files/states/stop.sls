{% from 'say.jinja' import say %}
{{ say('stop') }}
