# Run by `make check-alerts`.
rule_files: [../../../../charts/metrics-server/files/alerts.yaml]
tests:
  - name: a healthy server fires no alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_nodes{job="m", state="failing"}', values: 0x30}
      - {series: 'plimsoll_pods{job="m", state="served"}', values: 99x30}
      - {series: 'plimsoll_pods{job="m", state="missing"}', values: 1x30}
      - {series: 'plimsoll_usage_age_seconds{job="m"}', values: 30x30}
      - {series: 'plimsoll_serving_certificate_expiration_timestamp_seconds{job="m"}', values: 30000x30}
      - {series: 'plimsoll_serving_certificate_lifetime_seconds{job="m"}', values: 86400x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_nodes{job="m", state="failing"}', values: 2x30}
      - {series: 'plimsoll_pods{job="m", state="served"}', values: 90x30}
      - {series: 'plimsoll_pods{job="m", state="missing"}', values: 10x30}
      - {series: 'plimsoll_usage_age_seconds{job="m"}', values: 400x30}
      - {series: 'plimsoll_serving_certificate_expiration_timestamp_seconds{job="m"}', values: 10000x30}
      - {series: 'plimsoll_serving_certificate_lifetime_seconds{job="m"}', values: 86400x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PlimsollNodesFailing"}', value: 1}
          - {labels: '{alertname="PlimsollPodsMissing"}', value: 1}
          - {labels: '{alertname="PlimsollUsageStale"}', value: 1}
          - {labels: '{alertname="PlimsollCertificateExpiring"}', value: 1}

  - name: absent metrics fire an alert
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PlimsollAbsent"}', value: 1}

  - name: healthy autoscalers, and those that are at their maximum by configuration, fire no alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_nodes{state="ok"}', values: 1x30}
      - {series: 'plimsoll_horizontal_running{instance="a"}', values: 1x30}
      - {series: 'plimsoll_horizontal_running{instance="b"}', values: 0x30}
      - {series: 'plimsoll_vertical_running{instance="a"}', values: 1x30}
      - {series: 'plimsoll_vertical_running{instance="b"}', values: 0x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="below", state="Active"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="below"}', values: 4x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="below"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="below"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="fixed", state="Active"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="fixed"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="fixed"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="fixed"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="paused", state="Paused"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_condition{instance="a", autoscaler="paused", condition="Paused", status="True", reason="Held"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="paused"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="paused"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="paused"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="pinned", state="Pinned"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_condition{instance="a", autoscaler="pinned", condition="Paused", status="True", reason="Pinned"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="pinned"}', values: 9x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="pinned"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="pinned"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="observing", state="Observing"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_condition{instance="a", autoscaler="observing", condition="AbleToScale", status="False", reason="ObserveMode"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="observing"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="observing"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="observing"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="disabled", state="Disabled"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="disabled"}', values: 0x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="disabled"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="disabled"}', values: 5x30}
      - {series: 'plimsoll_vertical_autoscaler_info{autoscaler="unsupported-field"}', values: 1x30}
      - {series: 'plimsoll_vertical_autoscaler_condition{autoscaler="unsupported-field", condition="ConfigUnsupported", status="True", reason="UnsupportedField"}', values: 1x30}
      - {series: 'plimsoll_vertical_autoscaler_info{autoscaler="other-recommender"}', values: 1x30}
      - {series: 'plimsoll_vertical_autoscaler_recommendation{autoscaler="other-recommender"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, autoscaler) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: each autoscaler fault fires its alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_nodes{state="ok"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="maximum", state="Active"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="maximum"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="maximum"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="maximum"}', values: 5x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="failing", state="Failing"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="conflict", state="Conflict"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="schedule", state="InvalidSchedule"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="pause", state="InvalidPause"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="unreconciled", state="NoController"}', values: 1x30}
      - {series: 'plimsoll_vertical_autoscaler_info{autoscaler="failing"}', values: 1x30}
      - {series: 'plimsoll_vertical_autoscaler_condition{autoscaler="failing", condition="ConfigUnsupported", status="True", reason="TargetNotFound"}', values: 1x30}
      - {series: 'plimsoll_vertical_autoscaler_info{autoscaler="unreconciled"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, autoscaler) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PlimsollHorizontalAutoscalerAtMaximum", autoscaler="maximum"}', value: 1}
          - {labels: '{alertname="PlimsollHorizontalAutoscalerFailing", autoscaler="failing"}', value: 1}
          - {labels: '{alertname="PlimsollHorizontalAutoscalerFailing", autoscaler="conflict"}', value: 1}
          - {labels: '{alertname="PlimsollHorizontalAutoscalerFailing", autoscaler="schedule"}', value: 1}
          - {labels: '{alertname="PlimsollHorizontalAutoscalerFailing", autoscaler="pause"}', value: 1}
          - {labels: '{alertname="PlimsollHorizontalAutoscalerUnreconciled", autoscaler="unreconciled"}', value: 1}
          - {labels: '{alertname="PlimsollVerticalAutoscalerFailing", autoscaler="failing"}', value: 1}
          - {labels: '{alertname="PlimsollVerticalAutoscalerUnreconciled", autoscaler="unreconciled"}', value: 1}

  - name: replicas without a leader fire an alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_nodes{state="ok"}', values: 1x30}
      - {series: 'plimsoll_horizontal_running{instance="a"}', values: 0x30}
      - {series: 'plimsoll_horizontal_running{instance="b"}', values: 0x30}
      - {series: 'plimsoll_vertical_running{instance="a"}', values: 0x30}
      - {series: 'plimsoll_vertical_running{instance="b"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, autoscaler) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PlimsollHorizontalControllerAbsent"}', value: 1}
          - {labels: '{alertname="PlimsollVerticalControllerAbsent"}', value: 1}

  - name: a change of leader does not restart the period of an alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_nodes{state="ok"}', values: 1x30}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="a", autoscaler="web", state="Active"}', values: 1x9 stale}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="a", autoscaler="web"}', values: 5x9 stale}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="a", autoscaler="web"}', values: 1x9 stale}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="a", autoscaler="web"}', values: 5x9 stale}
      - {series: 'plimsoll_horizontal_autoscaler_state{instance="b", autoscaler="web", state="Active"}', values: _x10 1x20}
      - {series: 'plimsoll_horizontal_autoscaler_current_replicas{instance="b", autoscaler="web"}', values: _x10 5x20}
      - {series: 'plimsoll_horizontal_autoscaler_min_replicas{instance="b", autoscaler="web"}', values: _x10 1x20}
      - {series: 'plimsoll_horizontal_autoscaler_max_replicas{instance="b", autoscaler="web"}', values: _x10 5x20}
    promql_expr_test:
      - expr: count by (alertname, autoscaler) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="PlimsollHorizontalAutoscalerAtMaximum", autoscaler="web"}', value: 1}
