# Admitted with a warning, and not Ready, until secret.yaml is applied.
apiVersion: terraform.appvia.io/v1alpha1
kind: Provider
metadata:
  name: aws
  annotations:
    terranetes.appvia.io/default-provider: "true"
spec:
  provider: aws
  source: secret
  secretRef:
    name: aws-credentials
    namespace: terraform-system
