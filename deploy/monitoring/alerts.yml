# Prometheus rules. Scrape both heads as the job "twinsm". With several pairs, give each pair's
# targets a label "fabric" of its own.
groups:
  - name: twinsm
    rules:
      - alert: TwinsmDown
        expr: up{job="twinsm"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "twinsm on {{ $labels.instance }} does not answer. See `journalctl -u twinsm`."

      # A ready standby vouches for a master that cannot be scraped, and an observer for another SM.
      - alert: TwinsmNoMaster
        expr: >
          group by (fabric) (up{job="twinsm"})
          unless on (fabric) (twinsm_master == 1 or twinsm_ready == 1 or twinsm_observer_sees_master == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No twin is known to be master. Run `sminfo` on any host.

      - alert: TwinsmTwoMasters
        expr: sum by (fabric) (twinsm_master) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Both twins are master, so the fabric is probably split. Check its cables.

      - alert: TwinsmNotReady
        expr: min by (fabric) (twinsm_ready and twinsm_paired == 1) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A quiet takeover is not possible now. `twinsmctl check` says why.

      # Every alarm, of the pair or of the fabric.
      - alert: TwinsmAlarm
        expr: twinsm_alarm == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.instance }}. `twinsmctl status` says what to do."

      # TwinsmAlarm tells of the first. So many at once have a common cause.
      - alert: TwinsmManySickAgents
        expr: >
          max by (fabric) (twinsm_mute_agents + twinsm_refusing_agents)
          > clamp_min(0.05 * max by (fabric) (twinsm_switches + twinsm_adapters), 2)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the devices cannot be configured. `twinsmctl agents` lists them.

      # Each snapshot clears replica_mismatch, too soon for TwinsmAlarm.
      - alert: TwinsmReplicaKeepsDiffering
        expr: increase(twinsm_replica_repairs_total[1h]) >= 2
        labels: {severity: warning}
        annotations:
          summary: "The replica on {{ $labels.instance }} has needed several repairs. See its log."

      - alert: TwinsmHistoryFailing
        expr: >
          increase(twinsm_history_failures_total[5m]) > 0
          or increase(twinsm_history_lines_dropped_total[5m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot keep its history. Check the disk under state_dir."

      - alert: TwinsmTrafficUnread
        expr: >
          increase(twinsm_traffic_readings_failed_total[30m])
          > 0.1 * increase(twinsm_traffic_readings_total[30m])
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Many ports do not give their traffic counters, so `twinsmctl traffic` is incomplete.

      - alert: TwinsmDrainForgotten
        expr: max by (fabric) (twinsm_drains) > 0
        for: 7d
        labels: {severity: info}
        annotations:
          summary: Something has been drained for a week. `twinsmctl drains` lists it.

      - alert: TwinsmRestarting
        expr: changes(twinsm_start_time_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "twinsm on {{ $labels.instance }} keeps restarting. See `journalctl -u twinsm`."

      # The standby repeats the master's figure.
      - alert: TwinsmTookOver
        expr: time() - twinsm_last_takeover_timestamp_seconds < 600 and twinsm_master == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has become master. `twinsmctl status` there says why."

      # Either head may have run the latest drill.
      - alert: TwinsmDrillFailed
        expr: >
          twinsm_last_drill_passed == 0
          and topk by (fabric) (1, twinsm_last_drill_timestamp_seconds)
        labels: {severity: warning}
        annotations:
          summary: "The latest drill failed. See `twinsmctl status` on {{ $labels.instance }}."

      - alert: TwinsmDrillOverdue
        expr: time() - max by (fabric) (twinsm_last_drill_timestamp_seconds) > 90 * 86400
        labels: {severity: info}
        annotations:
          summary: The latest drill was over 90 days ago. Run `twinsmctl drill`.
