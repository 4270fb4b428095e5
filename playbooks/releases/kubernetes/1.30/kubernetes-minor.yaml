pause: '3.9'
config_versions: [v1beta3]
removed_kubelet_flags:
  azure-container-registry-config: use --image-credential-provider-config in its place
