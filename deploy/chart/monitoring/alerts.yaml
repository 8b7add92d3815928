# A Prometheus rule file. tests/alerts.yaml has its unit tests.
groups:
  - name: kube-tether
    rules:
      # The template controller has a leader too, but no index.
      - alert: KubeTetherDown
        expr: absent(kube_tether_leader == 1 and kube_tether_indexed_objects)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No collector is leading, so deleted owners stay terminating. Run tether doctor.

      - alert: KubeTetherCleanupBlocked
        expr: max by (reason) (kube_tether_oldest_blocker_age_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A cleanup has had a blocker ({{ $labels.reason }}) for over 15 minutes. Run kubectl get tethers -o wide.

      - alert: KubeTetherPaused
        expr: max(kube_tether_paused) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Deletes have been paused for an hour, so deleted owners stay terminating. Run kubectl get safeguards.

      - alert: KubeTetherPolicyNotReady
        expr: max(kube_tether_policies{ready="false"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A CleanupPolicy is not at work. Run kubectl describe cleanuppolicies.

      - alert: KubeTetherKindsUnreadable
        expr: max(kube_tether_unreadable_kinds) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some kinds cannot be listed, so dependents in them may be left behind. Run tether doctor.

      - alert: KubeTetherDeletesFailing
        expr: |
          sum(rate(kube_tether_deletes_total{outcome=~"failed|throttled"}[10m]))
            / sum(rate(kube_tether_deletes_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server fails or throttles over a quarter of the deletes. Check it, or lower --delete-rate.

      - alert: KubeTetherSweepHeld
        expr: max(kube_tether_held_owners) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sweep left orphans for a person to decide on. Run tether sweep --dry-run.

      - alert: KubeTetherOwnersOverdue
        expr: max(kube_tether_overdue_owners) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Owners have been held past their deadline for an hour. Run kubectl get tethers -o wide.

      # A new leader reports 0 until its first sweep ends.
      - alert: KubeTetherSweepStalled
        expr: time() - max(kube_tether_last_sweep_timestamp_seconds and kube_tether_leader == 1) > 60 * 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Sweeps have stopped ending, so orphans are not collected. Read the leader's log.

      - alert: KubeTetherFindings
        expr: max by (finding) (kube_tether_findings{finding=~"Replaced|Late|Unknown"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The sweep reports {{ $labels.finding }} objects, which it never deletes by itself. Run tether audit.

  # For tether audit --every. The label cluster is there if it audits several.
  - name: kube-tether-audit
    rules:
      - alert: KubeTetherAuditFindings
        expr: max by (cluster, finding, tool) (kube_tether_audit_findings{finding=~"Abandoned|Blocked|DeadReference|Orphaned|Stuck"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The audit reports {{ $labels.finding }} objects. Run tether audit --finding {{ $labels.finding }} --tool {{ $labels.tool }}.

      - alert: KubeTetherAuditIncomplete
        expr: min by (cluster) (kube_tether_audit_complete) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The audit cannot read everything, so it may miss findings. Read its log.

      # It fires for a day after the service has gone, and never where there was none.
      - alert: KubeTetherAuditStalled
        expr: |
          time() - max by (cluster) (kube_tether_audit_timestamp_seconds) > scalar(max(kube_tether_audit_interval_seconds)) * 2 + 1800
            or (max(last_over_time(kube_tether_audit_interval_seconds[1d])) unless max(kube_tether_audit_interval_seconds))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Audits have stopped ending, so the findings are out of date. Check the audit's Pod.
