{% from 'say.jinja' import say %}
{{ say('backup') }}
