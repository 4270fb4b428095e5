hooks:
  deploy:
    outer/web: {before: silence, before_host: backup, after_host: report}
