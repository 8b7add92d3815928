# promtool test rules tests/alerts.yaml
rule_files: [../deploy/chart/monitoring/alerts.yaml]
tests:
  - name: a standby and the template controller do not count as a leader
    interval: 1m
    input_series:
      - {series: 'kube_tether_leader{pod="a"}', values: 1x9 0x20}
      - {series: 'kube_tether_indexed_objects{pod="a"}', values: 0x30}
      - {series: 'kube_tether_leader{pod="templates"}', values: 1x30}
    alert_rule_test:
      - {alertname: KubeTetherDown, eval_time: 9m, exp_alerts: []}
      - {alertname: KubeTetherDown, eval_time: 14m, exp_alerts: []}
      - alertname: KubeTetherDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No collector is leading, so deleted owners stay terminating. Run tether doctor.

  - name: only the reason whose blocker is old fires
    interval: 1m
    input_series:
      - {series: 'kube_tether_oldest_blocker_age_seconds{reason="Forbidden"}', values: 0+60x30}
      - {series: 'kube_tether_oldest_blocker_age_seconds{reason="InUse"}', values: 0x30}
    alert_rule_test:
      - {alertname: KubeTetherCleanupBlocked, eval_time: 15m, exp_alerts: []}
      - alertname: KubeTetherCleanupBlocked
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, reason: Forbidden}
            exp_annotations:
              summary: A cleanup has had a blocker (Forbidden) for over 15 minutes. Run kubectl get tethers -o wide.

  - name: a pause fires after an hour, also across a change of leader
    interval: 1m
    input_series:
      - {series: 'kube_tether_paused{pod="a"}', values: 0x9 1x29 0x40}
      - {series: 'kube_tether_paused{pod="b"}', values: 0x39 1x40}
    alert_rule_test:
      - {alertname: KubeTetherPaused, eval_time: 69m, exp_alerts: []}
      - alertname: KubeTetherPaused
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Deletes have been paused for an hour, so deleted owners stay terminating. Run kubectl get safeguards.

  - name: an owner that is overdue for less than an hour does not fire
    interval: 1m
    input_series:
      - {series: 'kube_tether_overdue_owners', values: 3x49 0 1x70}
    alert_rule_test:
      - {alertname: KubeTetherOwnersOverdue, eval_time: 100m, exp_alerts: []}
      - alertname: KubeTetherOwnersOverdue
        eval_time: 112m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Owners have been held past their deadline for an hour. Run kubectl get tethers -o wide.

  - name: a ready policy does not fire
    interval: 1m
    input_series:
      - {series: 'kube_tether_policies{ready="true"}', values: 2x40}
      - {series: 'kube_tether_policies{ready="false"}', values: 0x19 1x20}
    alert_rule_test:
      - {alertname: KubeTetherPolicyNotReady, eval_time: 30m, exp_alerts: []}
      - alertname: KubeTetherPolicyNotReady
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A CleanupPolicy is not at work. Run kubectl describe cleanuppolicies.

  - name: a short outage of an API does not fire
    interval: 1m
    input_series:
      - {series: 'kube_tether_unreadable_kinds', values: 1x19 0 1x40}
    alert_rule_test:
      - {alertname: KubeTetherKindsUnreadable, eval_time: 35m, exp_alerts: []}
      - alertname: KubeTetherKindsUnreadable
        eval_time: 52m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Some kinds cannot be listed, so dependents in them may be left behind. Run tether doctor.

  - name: a few failures among many deletes do not fire
    interval: 1m
    input_series:
      - {series: 'kube_tether_deletes_total{outcome="deleted"}', values: 0+100x60}
      - {series: 'kube_tether_deletes_total{outcome="failed"}', values: 0+5x29 150+200x30}
    alert_rule_test:
      - {alertname: KubeTetherDeletesFailing, eval_time: 29m, exp_alerts: []}
      - alertname: KubeTetherDeletesFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server fails or throttles over a quarter of the deletes. Check it, or lower --delete-rate.

  - name: held owners fire
    interval: 1m
    input_series:
      - {series: 'kube_tether_held_owners', values: 0x9 12x10}
    alert_rule_test:
      - {alertname: KubeTetherSweepHeld, eval_time: 9m, exp_alerts: []}
      - alertname: KubeTetherSweepHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The sweep left orphans for a person to decide on. Run tether sweep --dry-run.

  - name: only the leader's sweeps count
    interval: 1m
    input_series:
      - {series: 'kube_tether_leader{pod="a"}', values: 1x240}
      - {series: 'kube_tether_last_sweep_timestamp_seconds{pod="a"}', values: 0+60x119 7200x120}
      - {series: 'kube_tether_leader{pod="b"}', values: 0x240}
      - {series: 'kube_tether_last_sweep_timestamp_seconds{pod="b"}', values: 0x240}
    alert_rule_test:
      - {alertname: KubeTetherSweepStalled, eval_time: 200m, exp_alerts: []}
      - alertname: KubeTetherSweepStalled
        eval_time: 215m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Sweeps have stopped ending, so orphans are not collected. Read the leader's log.

  - name: orphans, which the sweep collects, do not fire
    interval: 1m
    input_series:
      - {series: 'kube_tether_findings{finding="Orphaned"}', values: 3x70}
      - {series: 'kube_tether_findings{finding="Replaced"}', values: 1x70}
    alert_rule_test:
      - {alertname: KubeTetherFindings, eval_time: 59m, exp_alerts: []}
      - alertname: KubeTetherFindings
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: info, finding: Replaced}
            exp_annotations:
              summary: The sweep reports Replaced objects, which it never deletes by itself. Run tether audit.

  - name: a leak fires, advice does not, and neither does a passing failure to read
    interval: 1m
    input_series:
      - {series: 'kube_tether_audit_findings{finding="Abandoned",tool="helm"}', values: 0x4 2x60}
      - {series: 'kube_tether_audit_findings{finding="Leftover",tool="helm"}', values: 9x65}
      - {series: 'kube_tether_audit_complete', values: 0x9 1x9 0x45}
    alert_rule_test:
      - {alertname: KubeTetherAuditFindings, eval_time: 19m, exp_alerts: []}
      - alertname: KubeTetherAuditFindings
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, finding: Abandoned, tool: helm}
            exp_annotations:
              summary: The audit reports Abandoned objects. Run tether audit --finding Abandoned --tool helm.
      - {alertname: KubeTetherAuditIncomplete, eval_time: 45m, exp_alerts: []}
      - alertname: KubeTetherAuditIncomplete
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The audit cannot read everything, so it may miss findings. Read its log.
      - {alertname: KubeTetherAuditStalled, eval_time: 60m, exp_alerts: []}

  - name: an audit that hangs is stalled, and so is one that has gone
    interval: 1m
    input_series:
      - {series: 'kube_tether_audit_timestamp_seconds', values: 0x69 4200x9 stale}
      - {series: 'kube_tether_audit_interval_seconds', values: 600x79 stale}
    alert_rule_test:
      - {alertname: KubeTetherAuditStalled, eval_time: 60m, exp_alerts: []}
      - alertname: KubeTetherAuditStalled
        eval_time: 68m
        exp_alerts: &stalled
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Audits have stopped ending, so the findings are out of date. Check the audit's Pod.
      - {alertname: KubeTetherAuditStalled, eval_time: 75m, exp_alerts: []}
      - {alertname: KubeTetherAuditStalled, eval_time: 100m, exp_alerts: *stalled}
