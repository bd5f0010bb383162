apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: team-limits
spec:
  given: [team-limits.yaml, cluster/platform.yaml]
  cases:
    - name: a team with a raised limit
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 300 } }
      expect: { denied: [] }
    - name: a team with none
      object:
        <<: *configuration
        metadata: { name: db, namespace: shop }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { gb: 300 } }
      expect: { denied: [guardrail/team-limits/size] }
