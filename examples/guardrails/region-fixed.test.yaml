apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: region-fixed
spec:
  given: [region-fixed.yaml, cluster/platform.yaml]
  cases:
    - name: another variable changes
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec:
          { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { region: eu-west-1, gb: 20 } }
      oldObject:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { region: eu-west-1 } }
      expect: { denied: [] }
    - name: the region changes
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { region: eu-west-2 } }
      oldObject:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { region: eu-west-1 } }
      expect: { denied: [guardrail/region-fixed/unchanged] }
