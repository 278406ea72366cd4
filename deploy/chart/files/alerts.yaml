# There is no alert on a node's CPU pressure: one throttled pod turns it red.
# Gauges are read with last_over_time, or one failed scrape would start an alert's wait again.
groups:
  - name: throttle-trace
    rules:
      # Most of the time, and not all of it, so that harm which comes and goes counts and start-up does not.
      - alert: ThrottleTraceHarmfulThrottling
        expr: |
          (
            sum without (verdict) (count_over_time(throttle_trace_verdict{verdict=~"throttled|pod-throttled|saturated"}[5m]))
            / sum without (verdict) (count_over_time(throttle_trace_verdict[5m]))
          ) > 0.5
          and max without (verdict) (last_over_time(throttle_trace_verdict[2m]))
          unless last_over_time(throttle_trace_ignored[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.cgroup (printf "%s/%s/%s" $labels.namespace $labels.pod $labels.container) }} loses more than its budget to CPU throttling.'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceharmfulthrottling
      # One pass over a large file also stalls at the limit, and refaults nothing.
      - alert: ThrottleTraceMemoryThrash
        expr: |
          (
            sum without (verdict) (count_over_time(throttle_trace_verdict{verdict=~"memory-limit|memory-high|node-memory"}[5m]))
            / sum without (verdict) (count_over_time(throttle_trace_verdict[5m]))
          ) > 0.5
          and (
            rate(throttle_trace_refaults_total[2m]) > 100
            or sum without (cause, source) (rate(throttle_trace_memory_stall_seconds_total{cause="memory-high"}[2m])) > 0.1
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.cgroup (printf "%s/%s/%s" $labels.namespace $labels.pod $labels.container) }} keeps waiting for its own memory.'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletracememorythrash
      # The second half is for a container that was killed before its first scrape.
      - alert: ThrottleTraceOOMKill
        expr: |
          increase(throttle_trace_oom_kills_total[10m]) > 0
          or (throttle_trace_oom_kills_total > 0 unless last_over_time(throttle_trace_oom_kills_total[1h] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: 'The kernel killed a process of {{ or $labels.cgroup (printf "%s/%s/%s" $labels.namespace $labels.pod $labels.container) }} for want of memory.'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceoomkill
      - alert: ThrottleTraceNodeStalled
        expr: rate(throttle_trace_node_pressure_seconds_total{kind="full"}[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'On {{ $labels.instance }}, all work waits for {{ $labels.resource }} for {{ $value | humanizePercentage }} of the time.'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletracenodestalled
      - alert: ThrottleTraceResizeStuck
        expr: |
          time() - last_over_time(throttle_trace_resize_pending_timestamp_seconds[2m]) > 180
          or max without (reason) (last_over_time(throttle_trace_resize_blocked{reason="stuck"}[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.resource }} resize of {{ $labels.namespace }}/{{ $labels.pod }} has not reached the kernel.'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceresizestuck
      - alert: ThrottleTraceCeilingReached
        expr: last_over_time(throttle_trace_resize_blocked{reason="ceiling"}[2m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} still stalls, and its {{ $labels.resource }} limit is at the ceiling.'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceceilingreached
      - alert: ThrottleTraceBlind
        expr: |
          label_replace(up{job=~".*throttle-trace.*"} == 0, "reason", "down", "", "")
          or label_replace(throttle_trace_tracer_lag_seconds > 10, "reason", "stuck", "", "")
          or rate(throttle_trace_losses_total{reason=~"ring-full|map-full"}[5m]) > 0
          or label_replace(throttle_trace_runtime_connected == 0 and max_over_time(throttle_trace_runtime_connected[1d]) == 1, "reason", "no-names", "", "")
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'throttle-trace on {{ $labels.instance }} misses stalls ({{ $labels.reason }}).'
          runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceblind
