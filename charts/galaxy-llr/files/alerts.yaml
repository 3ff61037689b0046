groups:
  - name: galaxy-llr
    rules:
      - alert: LlrRunFailed
        expr: llr_last_run_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.output }} failed. The log of its failed pod says why."
      - alert: LlrControlFailed
        expr: max by (output) (llr_failed_controls) > 0
        labels: {severity: critical}
        annotations:
          summary: "A control failed in {{ $labels.output }}. Do not quote its results; see tables/controls."
      - alert: LlrManyRejects
        expr: llr_rejected_ratio > 0.05
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dataset }} lost {{ $value | humanizePercentage }} of its files; see tables/rejects."
      - alert: LlrTrainingStalled
        expr: (time() - push_time_seconds{job="galaxy-llr", part="training"} > 2 * 3600) and llr_training_progress_ratio < 1
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.network }} network of {{ $labels.output }} has finished no round for two hours."
      - alert: LlrReleaseFailed
        expr: llr_releases{state="failed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "A release could not be scored. {{ $labels.output }}/leaderboard.html says why."
      - alert: LlrScheduleStale
        expr: time() - llr_last_success_timestamp_seconds{kind="schedule"} > 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The schedule of {{ $labels.output }} has not succeeded for two days."
