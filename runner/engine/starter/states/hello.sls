{% set hello = pillar['hello'] %}

hello-folder:
  file.directory:
    - name: {{ hello.folder | json }}

hello-file:
  file.managed:
    - name: {{ (hello.folder ~ '/greeting') | json }}
    - contents: |
        {{ hello.greeting }} from {{ grains['id'] }}, which runs {{ grains['os'] }}.
    - require:
      - file: hello-folder
