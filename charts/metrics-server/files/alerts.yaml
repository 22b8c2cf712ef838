groups:
  - name: plimsoll
    rules:
      - alert: PlimsollAbsent
        expr: absent(plimsoll_nodes)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Plimsoll replica is reporting, so kubectl top and autoscaling may have stopped.
      - alert: PlimsollNodesFailing
        expr: min by (job) (plimsoll_nodes{state="failing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} kubelets cannot be scraped. The server's log names each, with the remedy."
      - alert: PlimsollPodsMissing
        expr: sum without (state) (plimsoll_pods{state="missing"}) / sum without (state) (plimsoll_pods) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of running pods have no usage."
      - alert: PlimsollUsageStale
        expr: plimsoll_usage_age_seconds > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The oldest usage served is {{ $value | humanizeDuration }} old: a kubelet keeps returning the same sample."
      - alert: PlimsollCertificateExpiring
        # Renewal starts with a third of the lifetime left.
        expr: (plimsoll_serving_certificate_expiration_timestamp_seconds - time()) / plimsoll_serving_certificate_lifetime_seconds < 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The serving certificate is overdue for renewal. The server's log says why.
  # The aggregations drop the target's labels, so that a change of leader does not restart an alert's `for` period.
  - name: plimsoll-autoscalers
    rules:
      - alert: PlimsollHorizontalControllerAbsent
        # Every replica exports this gauge, even with --autoscaler-metrics=false.
        expr: max by (job) (plimsoll_horizontal_running) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica runs horizontal autoscaling, so replica counts do not change. Run kubectl plimsoll doctor.
      - alert: PlimsollVerticalControllerAbsent
        expr: max by (job) (plimsoll_vertical_running) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No replica runs vertical autoscaling, so recommendations do not change. Run kubectl plimsoll doctor.
      - alert: PlimsollHorizontalAutoscalerUnreconciled
        expr: max by (job, autoscaler_namespace, autoscaler, kind) (plimsoll_horizontal_autoscaler_state{state="NoController"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No controller has written the status of {{ $labels.kind }} {{ $labels.autoscaler_namespace }}/{{ $labels.autoscaler }}."
      - alert: PlimsollVerticalAutoscalerUnreconciled
        expr: >-
          max by (job, autoscaler_namespace, autoscaler) (plimsoll_vertical_autoscaler_info)
          unless on (job, autoscaler_namespace, autoscaler) plimsoll_vertical_autoscaler_condition
          unless on (job, autoscaler_namespace, autoscaler) plimsoll_vertical_autoscaler_recommendation
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No recommender has written the status of VerticalPodAutoscaler {{ $labels.autoscaler_namespace }}/{{ $labels.autoscaler }}."
      - alert: PlimsollHorizontalAutoscalerFailing
        expr: >-
          max by (job, autoscaler_namespace, autoscaler, kind)
          (plimsoll_horizontal_autoscaler_state{state=~"Failing|Conflict|InvalidSchedule|InvalidPause"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.autoscaler_namespace }}/{{ $labels.autoscaler }} cannot scale as configured. Run kubectl plimsoll explain."
      - alert: PlimsollVerticalAutoscalerFailing
        expr: >-
          max by (job, autoscaler_namespace, autoscaler)
          (plimsoll_vertical_autoscaler_condition{status="True", reason=~"InvalidSpec|TargetNotFound|TargetLookUpFailed|CheckpointUnavailable|ImportFailed"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "VerticalPodAutoscaler {{ $labels.autoscaler_namespace }}/{{ $labels.autoscaler }} reports an error. Run kubectl plimsoll explain."
      - alert: PlimsollHorizontalAutoscalerAtMaximum
        expr: >-
          max by (job, autoscaler_namespace, autoscaler, kind) (
            plimsoll_horizontal_autoscaler_current_replicas >= plimsoll_horizontal_autoscaler_max_replicas
            and plimsoll_horizontal_autoscaler_max_replicas > plimsoll_horizontal_autoscaler_min_replicas
            unless ignoring (condition, status, reason) plimsoll_horizontal_autoscaler_condition{reason=~"Held|Pinned|ObserveMode"}
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.autoscaler_namespace }}/{{ $labels.autoscaler }} is at its maximum, with {{ $value }} replicas."
