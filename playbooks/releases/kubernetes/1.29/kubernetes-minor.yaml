pause: '3.9'
config_versions: [v1beta3]
