apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: instance-types
spec:
  given: [instance-types.yaml, cluster/platform.yaml]
  cases:
    - name: a listed type
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { instance_type: t3.medium } }
      expect: { denied: [] }
    - name: another type
      object:
        <<: *configuration
        spec:
          { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { instance_type: p5.48xlarge } }
      expect: { denied: [guardrail/instance-types/offered] }
    - name: the module's own default
      object: cluster/db.yaml
      plan: { format_version: "1.2", variables: { instance_type: { value: p5.48xlarge } } }
      expect: { denied: [guardrail/instance-types/offered] }
