apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: tags
spec:
  given: [tags.yaml, cluster/platform.yaml]
  cases:
    - name: both tags
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec:
          {
            module: "git::https://git.example.com/platform/db?ref=v2.3.0",
            variables: { tags: { owner: pay, cost-centre: c42 } },
          }
      expect: { denied: [] }
    - name: one tag
      object:
        <<: *configuration
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0", variables: { tags: { owner: pay } } }
      expect: { denied: [guardrail/tags/required] }
    - name: no tags
      object: cluster/db.yaml
      expect: { denied: [guardrail/tags/required] }
