# For promtool. In each case the output "bad" must alert, and "good" must not.
rule_files: [../../charts/galaxy-llr/files/alerts.yaml]
evaluation_interval: 1h
tests:
  - interval: 1h
    input_series:
      - {series: 'llr_last_run_failed{output="bad"}', values: "1"}
      - {series: 'llr_last_run_failed{output="good"}', values: "0"}
      - {series: 'llr_failed_controls{output="bad", release="v1"}', values: "1"}
      - {series: 'llr_failed_controls{output="bad", release="v2"}', values: "1"}
      - {series: 'llr_failed_controls{output="good"}', values: "0"}
      - {series: 'llr_rejected_ratio{output="bad", dataset="tng"}', values: "0.125"}
      - {series: 'llr_rejected_ratio{output="good", dataset="tng"}', values: "0.01"}
      - {series: 'llr_releases{output="bad", state="failed"}', values: "1"}
      - {series: 'llr_releases{output="good", state="failed"}', values: "0"}
      - {series: 'llr_releases{output="good", state="waiting"}', values: "2"}
    alert_rule_test:
      - alertname: LlrRunFailed
        exp_alerts:
          - exp_labels: {output: bad, severity: warning}
            exp_annotations: {summary: The last run of bad failed. The log of its failed pod says why.}
      - alertname: LlrControlFailed
        exp_alerts:
          - exp_labels: {output: bad, severity: critical}
            exp_annotations: {summary: A control failed in bad. Do not quote its results; see tables/controls.}
      - alertname: LlrManyRejects
        exp_alerts:
          - exp_labels: {output: bad, dataset: tng, severity: warning}
            exp_annotations: {summary: tng lost 12.5% of its files; see tables/rejects.}
      - alertname: LlrReleaseFailed
        exp_alerts:
          - exp_labels: {output: bad, state: failed, severity: warning}
            exp_annotations: {summary: A release could not be scored. bad/leaderboard.html says why.}

  - interval: 1h
    input_series:
      - {series: 'push_time_seconds{job="galaxy-llr", part="training", output="bad", network="sersic"}', values: "0x3"}
      - {series: 'llr_training_progress_ratio{job="galaxy-llr", part="training", output="bad", network="sersic"}', values: "0.5x3"}
      - {series: 'push_time_seconds{job="galaxy-llr", part="training", output="good", network="sersic"}', values: "0+3600x3"}
      - {series: 'llr_training_progress_ratio{job="galaxy-llr", part="training", output="good", network="sersic"}', values: "0.5x3"}
      - {series: 'push_time_seconds{job="galaxy-llr", part="training", output="good", network="observed"}', values: "0x3"}
      - {series: 'llr_training_progress_ratio{job="galaxy-llr", part="training", output="good", network="observed"}', values: "1x3"}
      - {series: 'llr_last_success_timestamp_seconds{output="bad", kind="schedule"}', values: "0x51"}
      - {series: 'llr_last_success_timestamp_seconds{output="good", kind="schedule"}', values: "0+3600x51"}
      - {series: 'llr_last_success_timestamp_seconds{output="good", kind="run"}', values: "0x51"}
    alert_rule_test:
      - {alertname: LlrTrainingStalled, eval_time: 2h}
      - alertname: LlrTrainingStalled
        eval_time: 3h
        exp_alerts:
          - exp_labels: {job: galaxy-llr, part: training, output: bad, network: sersic, severity: warning}
            exp_annotations: {summary: The sersic network of bad has finished no round for two hours.}
      - {alertname: LlrScheduleStale, eval_time: 49h}
      - alertname: LlrScheduleStale
        eval_time: 51h
        exp_alerts:
          - exp_labels: {output: bad, kind: schedule, severity: warning}
            exp_annotations: {summary: The schedule of bad has not succeeded for two days.}
