{% from 'say.jinja' import say %}
{{ say('start') }}
