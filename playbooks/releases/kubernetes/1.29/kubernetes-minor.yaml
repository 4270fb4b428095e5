# For projects' copies of the checks that read these.
pause: '3.9'
config_versions: [v1beta3]
