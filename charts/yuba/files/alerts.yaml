  # A rule file for Prometheus. It is indented so that it is also the spec of a PrometheusRule.
  groups:
    - name: yuba
      rules:
        - alert: YubaStateAtRisk
          expr: max by (kind, namespace, name) (yuba_needs{need="StateAtRisk"})
          labels: {severity: critical}
          annotations:
            summary: The state of {{ $labels.namespace }}/{{ $labels.name }} may lack what an apply did
            description: &status "See: yuba status --namespace {{ $labels.namespace }} {{ $labels.kind }}/{{ $labels.name }}"
        # The need is absent while a failed Run is tried again.
        - alert: YubaFailing
          expr: max by (kind, namespace, name) (max_over_time(yuba_needs{need="Failure"}[10m]))
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} keeps failing"
            description: *status
        - alert: YubaDrifted
          expr: max by (kind, namespace, name) (yuba_needs{need="Drift"})
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Stack {{ $labels.namespace }}/{{ $labels.name }} has drifted
            description: *status
        - alert: YubaAwaitingApproval
          expr: max by (kind, namespace, name) (yuba_needs{need="Approval"})
          for: 4h
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has awaited approval for four hours"
            description: *status
        - alert: YubaStackVanished
          expr: max by (kind, namespace, name) (yuba_needs{need="Vanished"})
          for: 1d
          labels: {severity: info}
          annotations:
            summary: Stack {{ $labels.namespace }}/{{ $labels.name }} is no longer in git
            description: *status
        - alert: YubaOperatorDown
          expr: absent(yuba_runs_active)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The yuba operator gives no metrics, so nothing may be kept applied
