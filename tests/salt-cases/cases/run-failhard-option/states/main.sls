soft:
  test.fail_without_changes:
    - failhard: false
hard: test.fail_without_changes
never: test.succeed_with_changes
