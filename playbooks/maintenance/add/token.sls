{%- from 'roll/steps.jinja' import rolling, token %}

{{ token(rolling.join) }}
