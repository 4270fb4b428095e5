# For projects' copies of the checks that read these.
pause: '3.10'
config_versions: [v1beta3, v1beta4]
