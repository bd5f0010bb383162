apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: two-people
spec:
  given: [two-people.yaml, cluster/platform.yaml]
  cases:
    - name: a colleague approves
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        metadata: { name: db, namespace: pay, annotations: { terraform.appvia.io/apply: "true" } }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0" }
      oldObject:
        <<: *configuration
        metadata:
          {
            name: db,
            namespace: pay,
            annotations: { terraform.appvia.io/apply: "false", kube-gatehouse/authors: '["author"]' },
          }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0" }
      user: { name: colleague }
      expect: { denied: [] }
    - name: the author approves
      object:
        <<: *configuration
        metadata: { name: db, namespace: pay, annotations: { terraform.appvia.io/apply: "true" } }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0" }
      oldObject:
        <<: *configuration
        metadata:
          {
            name: db,
            namespace: pay,
            annotations: { terraform.appvia.io/apply: "false", kube-gatehouse/authors: '["author"]' },
          }
        spec: { module: "git::https://git.example.com/platform/db?ref=v2.3.0" }
      user: { name: author }
      expect: { denied: [guardrail/two-people/not-by-author] }
