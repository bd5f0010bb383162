apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: regions
spec:
  given: [regions.yaml, cluster/platform.yaml]
  cases:
    - name: Ireland
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { region: eu-west-1 } }
      expect: { denied: [] }
    - name: Virginia
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { region: us-east-1 } }
      expect: { denied: [guardrail/regions/offered] }
