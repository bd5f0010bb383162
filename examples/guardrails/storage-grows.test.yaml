apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: storage-grows
spec:
  given: [storage-grows.yaml, cluster/platform.yaml]
  cases:
    - name: a new disk
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 10 } }
      expect: { denied: [] }
    - name: it grows
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 20 } }
      oldObject:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 10 } }
      expect: { denied: [] }
    - name: it shrinks
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 10 } }
      oldObject:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 20 } }
      expect: { denied: [guardrail/storage-grows/only-grows] }
