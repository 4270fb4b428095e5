# Listeners react in the order of `order`, to failed changes too, and even after a hard failure.
pulled-forward:
  cmd.run:
    - name: echo pulled-forward >> {{ pillar.root }}/log
    - order: last
    - listen: [half-done]

notified:
  test.succeed_without_changes:
    - require: [pulled-forward]
    - listen: [half-done]

half-done: test.fail_with_changes

stop:
  cmd.run:
    - name: exit 1
    - failhard: true

never: test.succeed_with_changes
