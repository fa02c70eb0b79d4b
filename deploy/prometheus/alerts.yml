# An alarm that can come and go within seconds is held for a minute by max_over_time, so that it gets sent.
groups:
  - name: safety-gateway
    rules:
      - alert: GatewayDown
        expr: up{job="safety-gateway"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.plant }}: the gateway does not answer"
          action: See that the plant's own controls have it. With no watchdog its setpoints stand, so take it by hand. Then read the gateway's log.

      - alert: GatewayNotScraped
        expr: absent(up{job="safety-gateway"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Prometheus knows of no gateway
          action: Mend the scrape job safety-gateway. Until then no other alert here can fire.

      - alert: GatewayPlantLost
        expr: gateway_plant_connected == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.plant }}: the plant is out of reach"
          action: See that the plant's own controls have it, then mend the network or the OPC UA server. The gateway reconnects by itself, so do not restart it.

      # increase() alone misses a count that rose before the first scrape, or during a long gap in the scrapes.
      - alert: GatewayFatalTransition
        expr: |
          increase(gateway_fatal_transitions_total[15m]) > 0
          or gateway_fatal_transitions_total
            > (last_over_time(gateway_fatal_transitions_total[1d] offset 15m) or 0 * gateway_fatal_transitions_total)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.plant }}: a fatal transition"
          action: Inspect the plant. Keep the agent off until `gateway audit` has shown the steps that led there, and the cause is mended.

      - alert: GatewayLockedOut
        expr: gateway_locked_out == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plant }}: the agent is locked out"
          action: Read the cause in `gateway status`. Once it is mended, `gateway mode active` lets the agent back in. A restart does not.

      - alert: GatewayNeedsRearming
        expr: gateway_alarm{alarm="needs_rearming"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plant }}: the gateway has dropped to observe"
          action: Read why in `gateway status`, and ask whoever took the plant. Then re-arm with `gateway mode backup` or `gateway mode active`.

      # An average, so that an agent that gets the odd step through does not restart the wait.
      - alert: GatewayBackupInControl
        expr: |
          avg_over_time(gateway_controller{controller="backup"}[2m]) > 0.9
          and ignoring (controller, mode) gateway_mode{mode="active"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plant }}: the backup has driven for 15 minutes in active mode"
          action: Read why in `gateway status`. Start an agent that is silent, and look at the vetoes of one that is refused. If this is meant, run `gateway mode backup`.

      # The counter also catches on_surprise = "relearn", where the alarm does not last.
      - alert: GatewayModelSurprised
        expr: |
          max without (alarm) (gateway_alarm{alarm="surprise"}) == 1
          or increase(gateway_surprises_total[10m]) >= 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plant }}: the plant defies the model's predictions"
          action: Check the sensors. If data was set aside, run `gateway surprise accept` where the plant has changed, or `gateway surprise discard` where the readings were wrong.

      - alert: GatewayLateTicks
        expr: rate(gateway_late_ticks_total[5m]) / rate(gateway_ticks_total[5m]) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plant }}: {{ $value | humanizePercentage }} of ticks are late"
          action: Look for a busy processor, a slow disk or a slow link. Give the gateway a core of its own, or the plant file a longer period.

      - alert: GatewayJournalFailing
        expr: max_over_time(gateway_alarm{alarm="journal"}[1m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.plant }}: the journal cannot be written"
          action: Free or mend the data folder's disk. Do not restart the gateway, because the records that wait are in its memory.

      - alert: GatewayPlantInDanger
        expr: max_over_time(gateway_alarm{alarm=~"supercritical|not_home|backup_unfit"}[1m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.plant }}: the backup may not save the plant ({{ $labels.alarm }})"
          action: Look at the plant now, and take it by hand or trip it unless it is on its way to known_safe.

      - alert: GatewayCannotControl
        expr: max_over_time(gateway_alarm{alarm=~"blind|write|shield"}[1m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.plant }}: the gateway cannot read, write or judge ({{ $labels.alarm }})"
          action: See that the plant's own controls or the backup have it. `gateway status` names the sensor, tag or error to mend.

      # Also takes any alarm that a later release adds.
      - alert: GatewayAlarm
        expr: gateway_alarm{alarm!~"plant_lost|locked_out|needs_rearming|surprise|journal|supercritical|not_home|backup_unfit|blind|write|shield"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plant }}: the alarm {{ $labels.alarm }} is raised"
          action: Read the cause in `gateway status` and in the gateway's log.
