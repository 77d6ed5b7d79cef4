# For `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - name: a healthy pair, a single SM and an observer raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="twinsm", instance="a"}', values: 1x20}
      - {series: 'up{job="twinsm", instance="b"}', values: 1x20}
      - {series: 'twinsm_master{instance="a"}', values: 1x20}
      - {series: 'twinsm_master{instance="b"}', values: 0x20}
      - {series: 'twinsm_paired{instance="a"}', values: 1x20}
      - {series: 'twinsm_ready{instance="a"}', values: 1x5 0x2 1x12}
      - {series: 'twinsm_alarm{instance="a", name="no_standby"}', values: 0x5 1 0x13}
      - {series: 'twinsm_start_time_seconds{instance="b"}', values: 1x5 2x14}
      - {series: 'twinsm_last_takeover_timestamp_seconds{instance="a"}', values: -600x20}
      - {series: 'twinsm_last_drill_timestamp_seconds{instance="a"}', values: -600x20}
      - {series: 'twinsm_last_drill_passed{instance="a"}', values: 1x20}
      - {series: 'twinsm_last_drill_timestamp_seconds{instance="b"}', values: -9000000x20}
      - {series: 'twinsm_last_drill_passed{instance="b"}', values: 0x20}
      - {series: 'up{job="twinsm", instance="c", fabric="lab"}', values: 1x20}
      - {series: 'twinsm_master{instance="c", fabric="lab"}', values: 1x20}
      - {series: 'twinsm_paired{instance="c", fabric="lab"}', values: 0x20}
      - {series: 'twinsm_ready{instance="c", fabric="lab"}', values: 0x20}
      - {series: 'up{job="twinsm", instance="d", fabric="old"}', values: 1x20}
      - {series: 'twinsm_master{instance="d", fabric="old"}', values: 0x20}
      - {series: 'twinsm_observer_sees_master{instance="d", fabric="old"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m}

  - name: the master dies, and stays dead
    interval: 1m
    input_series:
      - {series: 'up{job="twinsm", instance="a"}', values: 1 0x20}
      - {series: 'up{job="twinsm", instance="b"}', values: 1x20}
      - {series: 'twinsm_master{instance="a"}', values: 1 stale}
      - {series: 'twinsm_master{instance="b"}', values: 0 1x20}
      - {series: 'twinsm_paired{instance="b"}', values: 1x20}
      - {series: 'twinsm_ready{instance="b"}', values: 1 0x20}
      - {series: 'twinsm_alarm{instance="b", name="no_standby"}', values: 0 1x20}
      - {series: 'twinsm_last_takeover_timestamp_seconds{instance="b"}', values: _ 30x20}
    promql_expr_test:
      - expr: &firing count by (alertname, fabric) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TwinsmDown"}', value: 1}
          - {labels: '{alertname="TwinsmNotReady"}', value: 1}
          - {labels: '{alertname="TwinsmAlarm"}', value: 1}
          - {labels: '{alertname="TwinsmTookOver"}', value: 1}
    alert_rule_test:
      - {alertname: TwinsmTookOver, eval_time: 11m}
      - alertname: TwinsmAlarm
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: b, name: no_standby, severity: warning}
            exp_annotations: {summary: no_standby on b. `twinsmctl status` says what to do.}

  - name: after a handover only the new master has taken over
    interval: 1m
    input_series:
      - {series: 'twinsm_master{instance="a"}', values: 1 0x5}
      - {series: 'twinsm_master{instance="b"}', values: 0 1x5}
      - {series: 'twinsm_last_takeover_timestamp_seconds{instance="a"}', values: _ 30x5}
      - {series: 'twinsm_last_takeover_timestamp_seconds{instance="b"}', values: _ 30x5}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="TwinsmTookOver"})
        eval_time: 3m
        exp_samples:
          - {labels: '{instance="b"}', value: 1}

  - name: each fabric is judged alone
    interval: 1m
    input_series:
      - {series: 'up{job="twinsm", instance="a", fabric="dead"}', values: 0x5}
      - {series: 'up{job="twinsm", instance="b", fabric="dead"}', values: 0x5}
      - {series: 'up{job="twinsm", instance="c", fabric="split"}', values: 1x5}
      - {series: 'twinsm_master{instance="c", fabric="split"}', values: 1x5}
      - {series: 'twinsm_master{instance="d", fabric="split"}', values: 1x5}
      - {series: 'up{job="twinsm", instance="e", fabric="half-seen"}', values: 1x5}
      - {series: 'twinsm_master{instance="e", fabric="half-seen"}', values: 0x5}
      - {series: 'twinsm_ready{instance="e", fabric="half-seen"}', values: 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="TwinsmDown", fabric="dead"}', value: 2}
          - {labels: '{alertname="TwinsmNoMaster", fabric="dead"}', value: 1}
          - {labels: '{alertname="TwinsmTwoMasters", fabric="split"}', value: 1}

  - name: restarts, and an old drill that failed
    interval: 1m
    input_series:
      - {series: 'twinsm_start_time_seconds{instance="a"}', values: 0+60x5}
      - {series: 'twinsm_last_drill_timestamp_seconds{instance="a"}', values: -8000000x5}
      - {series: 'twinsm_last_drill_passed{instance="a"}', values: 0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TwinsmRestarting"}', value: 1}
          - {labels: '{alertname="TwinsmDrillFailed"}', value: 1}
          - {labels: '{alertname="TwinsmDrillOverdue"}', value: 1}

  - name: many sick agents, and a few
    interval: 1m
    input_series:
      - {series: 'twinsm_mute_agents{fabric="many"}', values: 5x8}
      - {series: 'twinsm_refusing_agents{fabric="many"}', values: 1x8}
      - {series: 'twinsm_switches{fabric="many"}', values: 10x8}
      - {series: 'twinsm_adapters{fabric="many"}', values: 90x8}
      - {series: 'twinsm_mute_agents{fabric="few"}', values: 2x8}
      - {series: 'twinsm_refusing_agents{fabric="few"}', values: 0x8}
      - {series: 'twinsm_switches{fabric="few"}', values: 1x8}
      - {series: 'twinsm_adapters{fabric="few"}', values: 8x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TwinsmManySickAgents", fabric="many"}', value: 1}

  - name: a replica that is repaired again and again, and one that was once
    interval: 1m
    input_series:
      - {series: 'twinsm_replica_repairs_total{fabric="again"}', values: 0x60 0+1x10}
      - {series: 'twinsm_replica_repairs_total{fabric="once"}', values: 0x60 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="TwinsmReplicaKeepsDiffering", fabric="again"}', value: 1}

  - name: a failing history, unread counters and an old drain, each beside its harmless like
    interval: 1m
    input_series:
      - {series: 'twinsm_history_failures_total{fabric="full"}', values: 0+30x40}
      - {series: 'twinsm_history_lines_dropped_total{fabric="hung"}', values: 0+1x40}
      - {series: 'twinsm_history_failures_total{fabric="well"}', values: 3x40}
      - {series: 'twinsm_traffic_readings_total{fabric="unread"}', values: 0+100x40}
      - {series: 'twinsm_traffic_readings_failed_total{fabric="unread"}', values: 0+20x40}
      - {series: 'twinsm_traffic_readings_total{fabric="well"}', values: 0+100x40}
      - {series: 'twinsm_traffic_readings_failed_total{fabric="well"}', values: 0+1x40}
      - {series: 'twinsm_drains{fabric="old"}', values: 1x10100}
      - {series: 'twinsm_drains{fabric="well"}', values: 0x100 1x10000}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TwinsmHistoryFailing", fabric="full"}', value: 1}
          - {labels: '{alertname="TwinsmHistoryFailing", fabric="hung"}', value: 1}
          - {labels: '{alertname="TwinsmTrafficUnread", fabric="unread"}', value: 1}
      - expr: *firing
        eval_time: 7d10m
        exp_samples:
          - {labels: '{alertname="TwinsmDrainForgotten", fabric="old"}', value: 1}
