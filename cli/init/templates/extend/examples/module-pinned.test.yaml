apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: module-pinned
spec:
  given: [provider.yaml]
  cases:
    - name: a release
      object: pinned.yaml
      expect:
        denied: []
    - name: a branch
      object: unpinned.yaml
      expect:
        denied: [acme/module-pinned]
