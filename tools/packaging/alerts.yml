# Prometheus alert rules for highwaterd --metrics. Add this file to rule_files in prometheus.yml.
# They assume that the metrics file is named highwaterd.prom.
groups:
  - name: highwaterd
    rules:
      - alert: HighwaterMemoryLeak
        expr: highwater_unit_warning == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} is growing steadily toward the reserve"
          description: "`highwater status` there gives its rate and the time left."

      - alert: HighwaterStoppedSomething
        expr: increase(highwater_stops_total{source="highwaterd"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "highwaterd has stopped something on {{ $labels.instance }}"
          description: "`highwater incidents` there says what, and why."

      - alert: HighwaterKernelKilled
        expr: increase(highwater_kernel_kills_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The kernel's OOM killer has killed a process on {{ $labels.instance }}"
          description: "`highwater incidents` there says which, and at what limit."

      - alert: HighwaterIncidentUnsaved
        expr: increase(highwater_incidents_unsaved_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "highwaterd cannot write to its state folder on {{ $labels.instance }}"
          description: "The incident is kept only until the next boot. Free some disk space."

      - alert: HighwaterMemoryShort
        expr: highwater_holding{source="highwaterd"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has been short of memory for 15 minutes"
          description: "The daemon's log says why it has found nothing to stop."

      # After SIGKILL the file still says that the daemon is up, but its uptime stands still.
      - alert: HighwaterDown
        expr: changes(highwater_uptime_seconds{source="highwaterd"}[5m]) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "highwaterd is not running on {{ $labels.instance }}"
