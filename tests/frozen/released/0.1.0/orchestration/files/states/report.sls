{% from 'say.jinja' import say %}
{{ say('report') }}
{{ say('reported') }}
    - onchanges: [report]
