# Four faults, all reported in one reply.
apiVersion: terraform.appvia.io/v1alpha1
kind: Provider
metadata:
  name: faulty
spec:
  provider: aws
  source: secret
  secretRef:
    namespace: default
  preload:
    context: cluster-facts
