rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: throttling that goes on fires, under any of its verdicts and across a failed scrape; start-up and ignored pods do not
    interval: 1m
    input_series:
      - {series: 'throttle_trace_verdict{namespace="n",pod="harmed",container="c",verdict="throttled"}', values: '1x7 stale'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="harmed",container="c",verdict="saturated"}', values: '_x8 1x12'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="starting",container="c",verdict="throttled"}', values: '1 1 stale'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="starting",container="c",verdict="healthy"}', values: '_ _ 1x18'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="ignored",container="c",verdict="saturated"}', values: '1x20'}
      - {series: 'throttle_trace_ignored{namespace="n",pod="ignored",container="c"}', values: '1x20'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="gone",container="c",verdict="throttled"}', values: '1x7 stale'}
      - {series: 'throttle_trace_verdict{cgroup="/batch",verdict="pod-throttled"}', values: '1x6 stale 1x12'}
    alert_rule_test:
      - {eval_time: 4m, alertname: ThrottleTraceHarmfulThrottling}
      - eval_time: 10m
        alertname: ThrottleTraceHarmfulThrottling
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: harmed, container: c}
            exp_annotations:
              summary: n/harmed/c loses more than its budget to CPU throttling.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceharmfulthrottling
          - exp_labels: {severity: warning, cgroup: /batch}
            exp_annotations:
              summary: /batch loses more than its budget to CPU throttling.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceharmfulthrottling
  - name: thrash fires, and one pass over a file does not
    interval: 1m
    input_series:
      - {series: 'throttle_trace_verdict{namespace="n",pod="thrash",container="c",verdict="memory-limit"}', values: '1x20'}
      - {series: 'throttle_trace_refaults_total{namespace="n",pod="thrash",container="c"}', values: '0+60000x20'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="reader",container="c",verdict="memory-limit"}', values: '1x20'}
      - {series: 'throttle_trace_refaults_total{namespace="n",pod="reader",container="c"}', values: '0x20'}
      - {series: 'throttle_trace_verdict{namespace="n",pod="high",container="c",verdict="memory-high"}', values: '1x20'}
      - {series: 'throttle_trace_memory_stall_seconds_total{namespace="n",pod="high",container="c",cause="memory-high",source="bpf"}', values: '0+30x20'}
    alert_rule_test:
      - eval_time: 10m
        alertname: ThrottleTraceMemoryThrash
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: thrash, container: c}
            exp_annotations:
              summary: n/thrash/c keeps waiting for its own memory.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletracememorythrash
          - exp_labels: {severity: warning, namespace: "n", pod: high, container: c}
            exp_annotations:
              summary: n/high/c keeps waiting for its own memory.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletracememorythrash
  - name: a kill fires for ten minutes, also if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'throttle_trace_oom_kills_total{namespace="n",pod="old",container="c"}', values: '0x14 1x25'}
      - {series: 'throttle_trace_oom_kills_total{namespace="n",pod="new",container="c"}', values: '_x15 1x25'}
      - {series: 'throttle_trace_oom_kills_total{namespace="n",pod="well",container="c"}', values: '0x40'}
    alert_rule_test:
      - eval_time: 16m
        alertname: ThrottleTraceOOMKill
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: old, container: c}
            exp_annotations:
              summary: The kernel killed a process of n/old/c for want of memory.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceoomkill
          - exp_labels: {severity: warning, namespace: "n", pod: new, container: c}
            exp_annotations:
              summary: The kernel killed a process of n/new/c for want of memory.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceoomkill
      - {eval_time: 30m, alertname: ThrottleTraceOOMKill}
  - name: full pressure fires, and some does not
    interval: 1m
    input_series:
      - {series: 'throttle_trace_node_pressure_seconds_total{instance="a",resource="io",kind="full"}', values: '0+15x20'}
      - {series: 'throttle_trace_node_pressure_seconds_total{instance="a",resource="memory",kind="full"}', values: '0+3x20'}
      - {series: 'throttle_trace_node_pressure_seconds_total{instance="a",resource="memory",kind="some"}', values: '0+50x20'}
    alert_rule_test:
      - eval_time: 15m
        alertname: ThrottleTraceNodeStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, resource: io, kind: full}
            exp_annotations:
              summary: On a, all work waits for io for 25% of the time.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletracenodestalled
  - name: a resize that stays pending fires, and one that was withdrawn does not
    interval: 1m
    input_series:
      - {series: 'throttle_trace_resize_pending_timestamp_seconds{namespace="n",pod="pending",container="c",resource="cpu"}', values: '0x20'}
      - {series: 'throttle_trace_resize_pending_timestamp_seconds{namespace="n",pod="withdrawn",container="c",resource="cpu"}', values: '0x2 stale'}
      - {series: 'throttle_trace_resize_blocked{namespace="n",pod="held",container="c",resource="memory",reason="stuck"}', values: '1x20'}
    alert_rule_test:
      - eval_time: 10m
        alertname: ThrottleTraceResizeStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: pending, container: c, resource: cpu}
            exp_annotations:
              summary: A cpu resize of n/pending has not reached the kernel.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceresizestuck
          - exp_labels: {severity: warning, namespace: "n", pod: held, container: c, resource: memory}
            exp_annotations:
              summary: A memory resize of n/held has not reached the kernel.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceresizestuck
  - name: only the ceiling fires, of all reasons
    interval: 1m
    input_series:
      - {series: 'throttle_trace_resize_blocked{namespace="n",pod="leak",container="c",resource="memory",reason="ceiling"}', values: '1x20'}
      - {series: 'throttle_trace_resize_blocked{namespace="n",pod="spinner",container="c",resource="cpu",reason="saturated"}', values: '1x20'}
    alert_rule_test:
      - eval_time: 6m
        alertname: ThrottleTraceCeilingReached
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: leak, container: c, resource: memory, reason: ceiling}
            exp_annotations:
              summary: n/leak/c still stalls, and its memory limit is at the ceiling.
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceceilingreached
  - name: each way of going blind fires; a machine with no containerd does not
    interval: 1m
    input_series:
      - {series: 'up{job="throttle-trace",instance="a"}', values: '0x20'}
      - {series: 'up{job="other",instance="a"}', values: '0x20'}
      - {series: 'throttle_trace_tracer_lag_seconds{instance="b"}', values: '60x20'}
      - {series: 'throttle_trace_losses_total{instance="c",reason="ring-full"}', values: '0+5x20'}
      - {series: 'throttle_trace_losses_total{instance="c",reason="missed-period"}', values: '0+5x20'}
      - {series: 'throttle_trace_runtime_connected{instance="d"}', values: '1 0x20'}
      - {series: 'throttle_trace_runtime_connected{instance="e"}', values: '0x20'}
    alert_rule_test:
      - eval_time: 15m
        alertname: ThrottleTraceBlind
        exp_alerts:
          - exp_labels: {severity: warning, job: throttle-trace, instance: a, reason: down}
            exp_annotations:
              summary: throttle-trace on a misses stalls (down).
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceblind
          - exp_labels: {severity: warning, instance: b, reason: stuck}
            exp_annotations:
              summary: throttle-trace on b misses stalls (stuck).
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceblind
          - exp_labels: {severity: warning, instance: c, reason: ring-full}
            exp_annotations:
              summary: throttle-trace on c misses stalls (ring-full).
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceblind
          - exp_labels: {severity: warning, instance: d, reason: no-names}
            exp_annotations:
              summary: throttle-trace on d misses stalls (no-names).
              runbook_url: https://github.com/throttle-trace/throttle-trace/blob/main/docs/runbook.md#throttletraceblind
