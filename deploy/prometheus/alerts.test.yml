# promtool test rules deploy/prometheus/alerts.test.yml
# Most cases ask ALERTS what is firing, which also shows that nothing else is. The plant "calm" never alerts.
rule_files: [alerts.yml]
evaluation_interval: 10s

tests:
  - name: a gateway that stays down, and not a quick restart or another job
    interval: 10s
    input_series:
      - {series: 'up{plant="a", job="safety-gateway"}', values: 1 0x9}
      - {series: 'up{plant="calm", job="safety-gateway"}', values: 1 0 0 1x9}
      - {series: 'up{plant="calm", job="other"}', values: 0x9}
    promql_expr_test:
      - expr: &firing count by (alertname, plant) (ALERTS{alertstate="firing", alertname!="GatewayNotScraped"})
        eval_time: 30s
      - expr: *firing
        eval_time: 40s
        exp_samples:
          - {labels: '{alertname="GatewayDown", plant="a"}', value: 1}

  - name: a plant that stays lost, and not a blip
    interval: 10s
    input_series:
      - {series: 'gateway_plant_connected{plant="a"}', values: 1 0 0 0 1}
      - {series: 'gateway_plant_connected{plant="calm"}', values: 1 0 1 1 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 10s}
      - expr: *firing
        eval_time: 20s
        exp_samples:
          - {labels: '{alertname="GatewayPlantLost", plant="a"}', value: 1}
      - {expr: *firing, eval_time: 40s}

  - name: one fatal transition, for 15 minutes
    interval: 1m
    input_series:
      - {series: 'gateway_fatal_transitions_total{plant="a"}', values: 0x19 1x60}
      - {series: 'gateway_fatal_transitions_total{plant="calm"}', values: 0x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GatewayFatalTransition", plant="a"}', value: 1}
      - expr: *firing
        eval_time: 34m
        exp_samples:
          - {labels: '{alertname="GatewayFatalTransition", plant="a"}', value: 1}
      - {expr: *firing, eval_time: 36m}

  - name: a fatal transition before the first scrape
    interval: 1m
    input_series:
      - {series: 'gateway_fatal_transitions_total{plant="a"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="GatewayFatalTransition", plant="a"}', value: 1}
      - {expr: *firing, eval_time: 16m}

  - name: a fatal transition during a gap in the scrapes, and not an old one after it
    interval: 1m
    input_series:
      - {series: 'gateway_fatal_transitions_total{plant="a"}', values: 0x19 _x30 1x9}
      - {series: 'gateway_fatal_transitions_total{plant="calm"}', values: 1x19 _x30 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 51m
        exp_samples:
          - {labels: '{alertname="GatewayFatalTransition", plant="a"}', value: 1}

  - name: a fatal transition after a restart, and not the restart
    interval: 1m
    input_series:
      - {series: 'gateway_fatal_transitions_total{plant="a"}', values: 2x19 0 1x9}
      - {series: 'gateway_fatal_transitions_total{plant="calm"}', values: 2x19 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="GatewayFatalTransition", plant="a"}', value: 1}

  - name: a lock-out, until it is lifted
    interval: 10s
    input_series:
      - {series: 'gateway_locked_out{plant="a"}', values: 0 1 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 0s}
      - expr: *firing
        eval_time: 10s
        exp_samples:
          - {labels: '{alertname="GatewayLockedOut", plant="a"}', value: 1}
      - {expr: *firing, eval_time: 20s}

  - name: a gateway that waits to be re-armed, and not one that resumes by itself
    interval: 10s
    input_series:
      - {series: 'gateway_alarm{plant="a", alarm="needs_rearming"}', values: 1x9}
      - {series: 'gateway_alarm{plant="calm", alarm="needs_rearming"}', values: 1 1 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GatewayNeedsRearming", plant="a"}', value: 1}

  - name: a backup that keeps control, and not one that shares it or was asked to drive
    interval: 10s
    input_series:
      - {series: 'gateway_controller{plant="a", controller="backup"}', values: 1x100}
      - {series: 'gateway_mode{plant="a", mode="active"}', values: 1x100}
      - {series: 'gateway_controller{plant="odd_step", controller="backup"}', values: 1x50 0 1x50}
      - {series: 'gateway_mode{plant="odd_step", mode="active"}', values: 1x100}
      - {series: 'gateway_controller{plant="sharing", controller="backup"}', values: 1x40 0x5 1x60}
      - {series: 'gateway_mode{plant="sharing", mode="active"}', values: 1x100}
      - {series: 'gateway_controller{plant="asked", controller="backup"}', values: 1x100}
      - {series: 'gateway_mode{plant="asked", mode="active"}', values: 0x100}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GatewayBackupInControl", plant="a"}', value: 1}
          - {labels: '{alertname="GatewayBackupInControl", plant="odd_step"}', value: 1}

  - name: data set aside, or a run of surprises, and not a single one
    interval: 1m
    input_series:
      - {series: 'gateway_alarm{plant="a", alarm="surprise"}', values: 1x10}
      - {series: 'gateway_surprises_total{plant="a"}', values: 0+1x10}
      - {series: 'gateway_alarm{plant="relearning", alarm="surprise"}', values: 0x10}
      - {series: 'gateway_surprises_total{plant="relearning"}', values: 0+1x10}
      - {series: 'gateway_alarm{plant="waiting", alarm="surprise"}', values: 1x10}
      - {series: 'gateway_surprises_total{plant="calm"}', values: 0x4 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="GatewayModelSurprised", plant="a"}', value: 1}
          - {labels: '{alertname="GatewayModelSurprised", plant="relearning"}', value: 1}
          - {labels: '{alertname="GatewayModelSurprised", plant="waiting"}', value: 1}

  - name: late ticks above one in a hundred, and never in lockstep
    interval: 1m
    input_series:
      - {series: 'gateway_ticks_total{plant="a"}', values: 0+600x10}
      - {series: 'gateway_late_ticks_total{plant="a"}', values: 0+12x10}
      - {series: 'gateway_ticks_total{plant="calm"}', values: 0+600x10}
      - {series: 'gateway_late_ticks_total{plant="calm"}', values: 0+3x10}
      - {series: 'gateway_ticks_total{plant="lockstep"}', values: 0x10}
      - {series: 'gateway_late_ticks_total{plant="lockstep"}', values: 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="GatewayLateTicks", plant="a"}', value: 1}

  - name: a grave alarm, even if only one scrape saw it
    interval: 10s
    input_series:
      - {series: 'gateway_alarm{plant="a", alarm="journal"}', values: 0 1 0x9}
      - {series: 'gateway_alarm{plant="b", alarm="supercritical"}', values: 0 1 0x9}
      - {series: 'gateway_alarm{plant="c", alarm="blind"}', values: 0 1 0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 0s}
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GatewayJournalFailing", plant="a"}', value: 1}
          - {labels: '{alertname="GatewayPlantInDanger", plant="b"}', value: 1}
          - {labels: '{alertname="GatewayCannotControl", plant="c"}', value: 1}
      - {expr: *firing, eval_time: 90s}

  - name: an alarm with no rule of its own
    interval: 10s
    input_series:
      - {series: 'gateway_alarm{plant="a", alarm="learner"}', values: 1x9}
      - {series: 'gateway_alarm{plant="calm", alarm="locked_out"}', values: 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 50s}
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GatewayAlarm", plant="a"}', value: 1}

  - name: no gateway among the targets
    interval: 1m
    input_series:
      - {series: 'up{plant="a", job="safety-gateway"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: GatewayNotScraped, eval_time: 6m}
      - alertname: GatewayNotScraped
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: safety-gateway}
            exp_annotations:
              summary: Prometheus knows of no gateway
              action: Mend the scrape job safety-gateway. Until then no other alert here can fire.
