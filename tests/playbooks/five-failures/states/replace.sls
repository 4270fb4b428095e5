{% if salt['file.file_exists']('/srv/servers/old') %}
delete-old:
  file.absent:
    - name: /srv/servers/old

make-new:
  file.managed:
    - name: /srv/servers/new
{% endif %}
