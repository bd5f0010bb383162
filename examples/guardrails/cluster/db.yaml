# The object of the cases that judge a plan.
apiVersion: terraform.appvia.io/v1alpha1
kind: Configuration
metadata:
  name: db
  namespace: pay
spec:
  module: git::https://git.example.com/platform/db?ref=v2.3.0
