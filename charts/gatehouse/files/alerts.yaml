# A Prometheus rule file. The ServiceMonitor gives the job its name.
groups:
  - name: gatehouse
    rules:
      - alert: GatehouseDown
        expr: absent(gatehouse_ready{job="gatehouse"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No gatehouse replica is ready.
          description: With failurePolicy Fail, every write to a terraform.appvia.io resource is refused.

      - alert: GatehouseReviewsFailing
        expr: >-
          sum(rate(controller_runtime_webhook_requests_total{job="gatehouse", code!="200"}[5m]))
          / sum(rate(controller_runtime_webhook_requests_total{job="gatehouse"}[5m])) > 0.01
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: gatehouse gives no verdict on {{ $value | humanizePercentage }} of reviews.
          description: Code 429 is overload, 499 a caller that gave up, and 500 usually a lookup that the log names.

      - alert: GatehouseReviewsSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (le) (rate(controller_runtime_webhook_latency_seconds_bucket{job="gatehouse"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One gatehouse review in a hundred takes over a second.
          description: Look for CPU throttling, a slow API server, or lookups that have gone live.

      - alert: GatehouseCertificateExpiring
        expr: >-
          min by (certificate) (gatehouse_certificate_expiry_timestamp_seconds{job="gatehouse"}) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The gatehouse {{ $labels.certificate }} certificate expires in {{ $value | humanizeDuration }}.
          description: Renewal is overdue. Once it expires, the API server cannot call the webhooks.

      - alert: GatehouseWatchStale
        expr: max by (resource) (gatehouse_watch_staleness_seconds{job="gatehouse"}) > 120
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A gatehouse replica has not heard about {{ $labels.resource }} for {{ $value | humanizeDuration }}.
          description: Rules read live and controllers miss changes until the watch is back. The log says why it fails.

      - alert: GatehouseNoLeader
        expr: max(leader_election_master_status{job="gatehouse"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No gatehouse replica leads.
          description: Admission goes on, but Providers and Plans are not reconciled. See the Lease gatehouse-leader.

      - alert: GatehouseReconcileFailing
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="gatehouse"}[10m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The gatehouse {{ $labels.controller }} controller keeps failing.
          description: The leader's log names the object and the cause.

      - alert: GatehouseSettingsInvalid
        expr: min(gatehouse_settings_valid{job="gatehouse"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: gatehouse is ignoring its settings ConfigMap.
          description: A replica that restarts now uses the defaults. The InvalidSettings event names the fault.
