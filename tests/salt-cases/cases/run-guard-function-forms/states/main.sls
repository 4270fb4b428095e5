unless-run_all-0:
  test.succeed_with_changes:
    - unless:
      - fun: cmd.run_all
        cmd: echo out; exit 0
        python_shell: true
unless-run_all-1:
  test.succeed_with_changes:
    - unless:
      - fun: cmd.run_all
        cmd: echo out; exit 1
        python_shell: true
unless-run_stdout-0:
  test.succeed_with_changes:
    - unless:
      - fun: cmd.run_stdout
        cmd: echo out; exit 0
        python_shell: true
unless-run_stdout-1:
  test.succeed_with_changes:
    - unless:
      - fun: cmd.run_stdout
        cmd: echo out; exit 1
        python_shell: true
unless-retcode-0:
  test.succeed_with_changes:
    - unless:
      - fun: cmd.retcode
        cmd: echo out; exit 0
        python_shell: true
unless-retcode-1:
  test.succeed_with_changes:
    - unless:
      - fun: cmd.retcode
        cmd: echo out; exit 1
        python_shell: true
onlyif-run_all-0:
  test.succeed_with_changes:
    - onlyif:
      - fun: cmd.run_all
        cmd: echo out; exit 0
        python_shell: true
onlyif-run_all-1:
  test.succeed_with_changes:
    - onlyif:
      - fun: cmd.run_all
        cmd: echo out; exit 1
        python_shell: true
onlyif-run_stdout-0:
  test.succeed_with_changes:
    - onlyif:
      - fun: cmd.run_stdout
        cmd: echo out; exit 0
        python_shell: true
onlyif-run_stdout-1:
  test.succeed_with_changes:
    - onlyif:
      - fun: cmd.run_stdout
        cmd: echo out; exit 1
        python_shell: true
onlyif-retcode-0:
  test.succeed_with_changes:
    - onlyif:
      - fun: cmd.retcode
        cmd: echo out; exit 0
        python_shell: true
onlyif-retcode-1:
  test.succeed_with_changes:
    - onlyif:
      - fun: cmd.retcode
        cmd: echo out; exit 1
        python_shell: true
