broken: test.fail_without_changes
half-done: test.fail_with_changes
changed: test.succeed_with_changes

skipped-not-failed:
  test.succeed_with_changes:
    - onchanges: [broken, half-done]

a-skip-is-no-success:
  test.nop:
    - require_any: [broken, skipped-not-failed]

notified:
  test.succeed_without_changes:
    - watch: [changed]

no-rescue:
  test.succeed_with_changes:
    - onfail: [notified]

dry-run-goes-on:
  test.fail_without_changes:
    - failhard: true

last: test.succeed_with_changes
