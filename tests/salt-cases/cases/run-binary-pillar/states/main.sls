{{ pillar.root }}/keytab:
  file.managed:
    - contents_pillar: keytab
{{ pillar.root }}/sums:
  file.managed:
    - contents:
      - {{ pillar.keytab | base64_encode }}
      - {{ pillar.keytab | sha256 }}
      - {{ salt['hashutil.digest_file'](pillar.root ~ '/seeded', 'sha256') }}
      - {{ salt['hashutil.base64_encodefile'](pillar.root ~ '/seeded') | json }}
