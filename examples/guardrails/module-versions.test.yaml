apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: module-versions
spec:
  given: [module-versions.yaml, cluster/platform.yaml]
  cases:
    - name: a later release
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.10.0" }
      expect: { denied: [] }
    - name: an older release
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.2.9" }
      expect: { denied: [guardrail/module-versions/recent] }
    - name: a branch
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=main" }
      expect: { denied: [guardrail/module-versions/pinned] }
