# The rest of the cluster that the Tests run in.
apiVersion: v1
kind: Namespace
metadata:
  name: pay
  annotations: { example.com/max-gb: "500" }
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: terraform.appvia.io/v1alpha1
kind: Provider
metadata:
  name: aws
  annotations: { terranetes.appvia.io/default-provider: "true" }
spec:
  provider: aws
  source: secret
  secretRef: { name: aws-credentials, namespace: terraform-system }
