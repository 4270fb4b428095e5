# One playbook for servers from 1.17 to 1.34.

shop:
  kubernetes.object_present:
    - manifest: {kind: Namespace}

# These two kinds kept their shape, so the server may choose the version.
web-budget:
  kubernetes.object_present:
    - namespace: shop
    - manifest:
        kind: PodDisruptionBudget
        spec:
          minAvailable: 1
          selector: {matchLabels: {app: web}}

nightly-report:
  kubernetes.object_present:
    - namespace: shop
    - manifest:
        kind: CronJob
        spec:
          schedule: 0 2 * * *
          jobTemplate:
            spec:
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: report
                      image: registry.example.test/report:1.0
                      resources: {requests: {cpu: 0.5}}
                  volumes:
                    - name: keys
                      secret: {secretName: keys, defaultMode: 0440}

# Ingress changed its shape, so each version has a manifest.
web:
  kubernetes.object_present:
    - namespace: shop
    - first_served:
        - apiVersion: networking.k8s.io/v1
          kind: Ingress
          spec:
            defaultBackend:
              service: {name: web, port: {number: 80}}
        - apiVersion: networking.k8s.io/v1beta1
          kind: Ingress
          spec:
            backend: {serviceName: web, servicePort: 80}
