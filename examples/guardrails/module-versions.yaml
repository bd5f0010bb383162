# The database module is pinned to a release, and to a recent one.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: module-versions
spec:
  match:
    modules: ['^https://git\.example\.com/platform/db\b']
  rules:
    - name: pinned
      expression: terraform.source.ref.matches(r'^v?\d+\.\d+\.\d+$')
      field: spec.module
      message: the module is not pinned to a release
      fix: End it with ?ref= and a tag, such as v2.3.0.
    - name: recent
      expression: "!isSemver(terraform.source.ref, true) || semver(terraform.source.ref, true).compareTo(semver('2.3.0')) >= 0"
      field: spec.module
      message: the module is older than 2.3.0
