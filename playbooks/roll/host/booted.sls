# sshd answers before cloud-init has finished. Status 2 means that it finished with warnings.
cloud-init:
  cmd.run:
    - name: cloud-init status --wait
    - onlyif: command -v cloud-init
    - success_retcodes: [2]
    - timeout: {{ pillar.rolling.options.boot_timeout }}
