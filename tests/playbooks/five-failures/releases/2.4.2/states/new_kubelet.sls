kubelet:
  pkg.installed:
    - version: {{ pillar['release']['version'] }}
