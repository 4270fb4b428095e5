config:
  test.succeed_without_changes:
    - require: [package]

package:
  test.succeed_with_changes:
    - require: [repository]

drain:
  test.succeed_with_changes:
    - prereq: [config, package]

repository: test.succeed_with_changes
