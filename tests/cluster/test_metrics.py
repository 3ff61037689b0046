"""Metrics against a real Pushgateway, and the alerts and dashboard that read them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from prometheus_client import CollectorRegistry, push_to_gateway

from cluster.actions import table
from cluster.servers import CHART, Monitoring
from llrjobs.telemetry import gateway
from llrjobs.telemetry import metrics as report
from support import REPOSITORY, fetch, free_port, llr, program

ALERTS, DASHBOARD = CHART / "files" / "alerts.yaml", CHART / "files" / "dashboard.json"


def promtool(*arguments, text=None):
    done = subprocess.run(
        [program("promtool"), *arguments], input=text, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


def test_alerts_fire_when_they_should():
    cases = Path(__file__).with_name("alerts_test.yaml")
    code, output = promtool("test", "rules", cases)
    assert code == 0, output
    assert set(re.findall(r"Llr\w+", cases.read_text())) == set(re.findall(r"Llr\w+", ALERTS.read_text()))


def test_alerts_dashboard_and_manual_name_real_metrics():
    def named(path):
        return set(re.findall(r"\bllr_\w+", path.read_text()))

    assert named(ALERTS) | named(DASHBOARD) <= gateway.METRICS.keys()
    assert named(REPOSITORY / "docs/reference/metrics.md") == gateway.METRICS.keys()


def test_a_runs_metrics_are_true_well_formed_and_reach_the_dashboard(monitoring, tiny_run, monkeypatch):
    monkeypatch.setenv("LLR_PUSHGATEWAY", monitoring.gateway)
    llr("step", "finish", "--out", tiny_run, "--status", "Succeeded")
    ours = [
        line
        for line in fetch(f"{monitoring.gateway}/metrics").splitlines()
        if re.match(r"(# \w+ )?llr_", line)
    ]
    assert promtool("check", "metrics", text="\n".join(ours) + "\n") == (0, "")

    gates = table(tiny_run / "tables" / "controls").query("gate")
    failed = monitoring.query(f'llr_failed_controls{{output="{tiny_run}"}}', "release")
    assert failed == {"": len(gates) - gates["passed"].sum()}
    rejected = monitoring.query(f'llr_rejected_images{{output="{tiny_run}"}} > 0', "dataset")
    assert rejected == table(tiny_run / "tables" / "rejects")["dataset"].value_counts().to_dict()

    panels = {one["title"]: one["targets"][0]["expr"] for one in json.loads(DASHBOARD.read_text())["panels"]}
    shown = {
        title for title, one in panels.items() if monitoring.query(one.replace("$output", str(tiny_run)), "")
    }
    assert shown >= {
        "Last success",
        "Failed controls",
        "Matched Δ⟨LLR⟩ (nats)",
        "Separation",
        "Rejected files",
    }


def test_a_failure_keeps_the_time_of_the_last_success(monitoring, monkeypatch):
    monkeypatch.setenv("LLR_PUSHGATEWAY", monitoring.gateway)
    report.schedule_finished("s3://nightly", {}, {"scored": 0})
    success = monitoring.query('llr_last_success_timestamp_seconds{output="s3://nightly"}', "kind")
    refusal = llr("discover", "releases", "--reference", "absent", "--out", "s3://nightly", code=2)
    assert "is not a reference" in refusal.stderr
    assert monitoring.query('llr_last_run_failed{output="s3://nightly"}', "kind") == {"schedule": 1}
    assert (
        monitoring.query('llr_last_success_timestamp_seconds{output="s3://nightly"}', "kind") == success != {}
    )


def test_only_our_own_finished_or_expired_groups_are_deleted(tmp_path, monkeypatch):
    with Monitoring() as own:
        monkeypatch.setenv("LLR_PUSHGATEWAY", own.start(tmp_path).gateway)
        push_to_gateway(own.gateway, "someone-else", CollectorRegistry(), {"output": "s3://theirs"})
        for output, task in (("s3://a", "0"), ("s3://a", "1"), ("s3://a/nested", "0")):
            group = {"output": output, "part": "task", "step": "score", "task": task}
            gateway.push(group, [("llr_task_seconds", {}, 10), ("llr_task_images", {}, 400)])
        report.run_finished("s3://a", succeeded=False)
        assert [group["output"] for group in own.groups("s3://") if group.get("part") == "task"] == [
            "s3://a/nested"
        ]
        assert own.query("llr_step_seconds", "step") == {"score": 20}
        assert own.query("llr_step_images_per_second", "step") == {"score": 40}

        monkeypatch.setattr(report, "KEPT_SECONDS", 0)
        report.run_finished("s3://b", succeeded=False)
        assert own.groups("s3://") == [{"job": "someone-else", "output": "s3://theirs"}]


def test_a_pod_has_one_group_however_many_tasks_it_runs(monitoring, monkeypatch):
    monkeypatch.setenv("LLR_PUSHGATEWAY", monitoring.gateway)
    for tasks in (range(40), range(40, 100)):
        monkeypatch.setattr(report, "_shares", {})  # a new process
        for task in tasks:
            report.task_finished("s3://wide", "score", task, seconds=2, images=400)
    assert sorted(group["task"] for group in monitoring.groups("s3://wide")) == ["0", "40"]
    report.run_finished("s3://wide", succeeded=False)
    assert monitoring.query('llr_step_seconds{output="s3://wide"}', "step") == {"score": 200}
    assert monitoring.query('llr_step_images_per_second{output="s3://wide"}', "step") == {"score": 200}


def test_results_outlast_a_listing_that_fails(monitoring, tiny_run, tmp_path, monkeypatch, caplog):
    def time_out(*_, **__):
        raise TimeoutError

    monkeypatch.setenv("LLR_PUSHGATEWAY", monitoring.gateway)
    monkeypatch.setattr(gateway, "urlopen", time_out)
    shutil.copytree(tiny_run / "tables", tmp_path / "run/tables")
    report.run_finished(f"{tmp_path}/run", succeeded=True)
    report.schedule_finished(f"{tmp_path}/board", {"v1": f"{tmp_path}/run"}, {"scored": 1})
    for output in ("run", "board"):
        assert sorted(one["part"] for one in monitoring.groups(f"{tmp_path}/{output}")) == [
            "results",
            "status",
        ]
    assert caplog.text.count("TimeoutError") == 2


def test_a_dead_gateway_fails_nothing_and_its_password_stays_out_of_the_log(tiny_study, tmp_path):
    environment = os.environ | {"LLR_LOG_FORMAT": "json", "LLR_PUSHGATEWAY": f"127.0.0.1:{free_port()}"}
    plan = json.loads(llr("step", "select", tiny_study, "--out", tmp_path).stdout)["plan"]
    lines = [
        json.loads(line) for line in llr("step", "sky", "--plan", plan, env=environment).stderr.splitlines()
    ]
    assert [line["level"] for line in lines] == ["info", "info", "warning"]
    assert (lines[1]["message"], lines[1]["step"], lines[1]["task"]) == ("Task finished", "sky", 0)

    environment["LLR_PUSHGATEWAY"] = "http://ada:hunter2@127.0.0.1"
    log = llr("step", "finish", "--out", tmp_path, "--status", "Failed", env=environment).stderr
    assert "Metrics were not sent" in log
    assert "hunter2" not in log
