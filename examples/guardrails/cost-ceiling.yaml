# This needs Terranetes's Infracost reports: a plan with none is refused.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: cost-ceiling
spec:
  planRules:
    - name: budget
      expression: terraform.plan.monthlyCost <= 500.0
      message: it costs over $500 a month
      messageExpression: "'it costs $%.2f a month, and the ceiling is $500'.format([terraform.plan.monthlyCost])"
