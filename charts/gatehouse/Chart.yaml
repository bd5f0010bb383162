apiVersion: v2
name: gatehouse
description: Admission webhooks and controllers for the terraform.appvia.io API
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
keywords: [admission-webhook, terraform, terranetes]
