conf: test.succeed_with_changes
