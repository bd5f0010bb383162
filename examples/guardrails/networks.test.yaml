apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: networks
spec:
  given: [networks.yaml, cluster/platform.yaml]
  cases:
    - name: two internal ranges
      object:
        <<: &configuration
          apiVersion: terraform.appvia.io/v1alpha1
          kind: Configuration
          metadata: { name: db, namespace: pay }
        spec:
          {
            module: "git::https://git.example.com/platform/db?ref=v2.3.0",
            variables: { allowed_cidrs: ["10.1.0.0/16", "10.2.3.0/24"] },
          }
      expect: { denied: [] }
    - name: half of the internet
      object:
        <<: *configuration
        spec:
          {
            module: "git::https://git.example.com/platform/db?ref=v2.3.0",
            variables: { allowed_cidrs: ["10.1.0.0/16", "0.0.0.0/1"] },
          }
      expect: { denied: [guardrail/networks/internal] }
