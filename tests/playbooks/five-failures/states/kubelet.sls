kubelet:
  pkg.installed:
    - version: {{ pillar['version'] }}
