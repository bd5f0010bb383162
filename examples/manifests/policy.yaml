# Try it with --dry-run=server to learn which Configurations it would refuse.
apiVersion: terraform.appvia.io/v1alpha1
kind: Policy
metadata:
  name: platform-modules
spec:
  constraints:
    modules:
      allowed:
        - ^https://git\.example\.com/platform/
  defaults:
    - selector: {}
      variables:
        region: eu-west-2
