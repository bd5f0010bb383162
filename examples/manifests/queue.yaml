# A version of a plan, and an order for its latest version.
apiVersion: terraform.appvia.io/v1alpha1
kind: Revision
metadata:
  name: queue-1.4.0
spec:
  plan:
    name: queue
    revision: 1.4.0
    description: A message queue
  configuration:
    module: https://git.example.com/platform/queue.git?ref=v1.4.0
  inputs:
    - key: retention_days
      description: How long to keep messages
      type: number
      required: true
---
apiVersion: terraform.appvia.io/v1alpha1
kind: CloudResource
metadata:
  name: orders
  namespace: default
spec:
  plan:
    name: queue
  variables:
    retention_days: 7
