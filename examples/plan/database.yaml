# Nothing here says "public". plan.json shows that the module's default does.
apiVersion: terraform.appvia.io/v1alpha1
kind: Configuration
metadata:
  name: orders
  namespace: default
spec:
  module: git::https://git.example.com/platform/db?ref=v2.3.0
  providerRef:
    name: aws
  variables:
    name: orders
