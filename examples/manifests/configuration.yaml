# Gets the default Provider. Apply it before policy.yaml to see that Policy's warning.
apiVersion: terraform.appvia.io/v1alpha1
kind: Configuration
metadata:
  name: bucket
  namespace: default
spec:
  module: https://git.example.com/sandbox/bucket.git?ref=v1
  variables:
    versioning: true
