# After a crash between the deletion and the replacement, nothing says that one is due.
given:
  files: {/srv/servers/old: true}
runs:
  - {apply: replace, stop_after: delete-old}
  - apply: replace
    expect:
      files: {/srv/servers/new: true}
