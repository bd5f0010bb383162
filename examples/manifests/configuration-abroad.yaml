# guardrail.yaml refuses this region.
apiVersion: terraform.appvia.io/v1alpha1
kind: Configuration
metadata:
  name: abroad
  namespace: default
spec:
  module: https://git.example.com/platform/bucket.git?ref=v1
  variables:
    region: us-east-1
