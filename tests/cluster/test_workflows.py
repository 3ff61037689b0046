"""Submitted workflows, run step by step against MinIO."""

import socket
import subprocess
from collections import Counter

import pandas as pd
import pytest
import yaml

from cluster.actions import as_user, client, fire, make, submit, table
from cluster.driver import Attempt, Only, Processes, Run, main_of, step_of
from cluster.servers import ARGO_VERSIONS, Namespace
from llrcore.errors import LlrError
from llrcore.io import urls
from llrjobs.pipeline.graph import STEPS
from llrjobs.runners.argo.follow import follow
from support import REPOSITORY, llr

POOL = {"nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}


class Preempting(Processes):
    """Kills the first training pod as it reports its first round, which it does after the checkpoint."""

    def __init__(self, namespace):
        super().__init__(namespace)
        self._spared = False

    def run(self, pod, environment, folder):
        main = main_of(pod)
        if self._spared or step_of(pod) != "train" or "--task=0" not in main["args"]:
            return super().run(pod, environment, folder)
        self._spared = True
        with socket.create_server(("127.0.0.1", 0)) as silent:
            silent.settimeout(600)
            environment["LLR_PUSHGATEWAY"] = f"127.0.0.1:{silent.getsockname()[1]}"
            with (
                subprocess.Popen(main["command"] + main["args"], env=environment, cwd=folder) as process,
                silent.accept()[0],
            ):
                process.kill()
        return None, ""


@pytest.fixture(scope="module")
def study(planes, minio, monitoring, tiny_study, toy_bucket):
    """The tiny study after `make submit WAIT=1`, with one preemption."""
    namespace = Namespace(planes[ARGO_VERSIONS[-1]])
    namespace.install_with_bucket(minio, metrics={"pushgateway": monitoring.gateway})
    out = 's3://toy/it\'s a "run"; ü'
    with make("submit", namespace, STUDY=tiny_study, DATA_ROOT=toy_bucket, OUT=out, WAIT=1) as command:
        name = command.stdout.readline().strip()
        assert name, command.stderr.read()
        run = Run(namespace, name, Preempting(namespace))
        run.printed, run.progress = command.communicate()
    assert run.phase == "Succeeded", run.failures
    run.code, run.out, run.namespace = command.returncode, out, namespace
    return run


@pytest.mark.parametrize("name", ["scores", "control_scores", "delta_llr", "ranking"])
def test_results_equal_the_local_runners(study, tiny_run, name):
    ours, local = (table(f"{out}/tables/{name}") for out in (study.out, tiny_run))
    assert len(ours) > 0
    pd.testing.assert_frame_equal(ours, local, check_exact=True)


def test_every_step_runs_under_the_outputs_lock_and_logs_json_without_secrets(study, minio):
    assert set(study.steps) == {"select", *STEPS, "finish"}
    assert study.locks == [f"galaxy-llr:{study.out}"]
    for attempt in study.attempts:
        assert minio["AWS_SECRET_ACCESS_KEY"] not in attempt.log + str(attempt.pod)
        assert attempt.step not in STEPS or attempt.code is None or "Task finished" in attempt.messages


def test_a_preempted_pod_is_retried_and_resumes(study):
    trained = [attempt for attempt in study.attempts if attempt.step == "train"]
    assert Counter(attempt.phase for attempt in trained) == {"Error": 1, "Succeeded": 2}
    assert sum("Training resumed" in attempt.messages for attempt in trained) == 1


def test_waiting_shows_progress_and_the_results(study):
    assert study.code == 0
    assert f"Succeeded; {len(study.attempts + study.probes) - 1} pods done" in study.progress
    assert "structure-25" in study.printed
    assert urls.stat(f"{study.out}/report.html")


def test_prometheus_has_the_results_and_the_tasks_groups_are_gone(study, monitoring):
    def query(metric, by, labels=""):
        return monitoring.query(f"{metric}{{output=`{study.out}`{labels}}}", by)

    ranking = table(f"{study.out}/tables/ranking").set_index("dataset")
    assert query("llr_delta_llr_nats", "dataset", ',matched="false"') == ranking["delta_llr_raw"].to_dict()
    assert query("llr_separation", "dataset") == pytest.approx(ranking["separation"].to_dict(), nan_ok=True)
    assert query("llr_distance_nats", "dataset") == pytest.approx(ranking["distance"].to_dict(), nan_ok=True)
    assert query("llr_step_seconds", "step").keys() == STEPS.keys()
    assert query("llr_step_images_per_second", "step")["score"] > 0
    assert query("llr_last_run_failed", "kind") == {"run": 0}
    assert sorted(group["part"] for group in monitoring.groups(study.out)) == ["results", "status", "steps"]

    history = table(f"{study.out}/reference/networks/sersic-1/history")
    loss = f'llr_training_loss_nats_per_pixel{{output=`{study.out}`, split="train"}}'
    seen = monitoring.query(f"last_over_time({loss}[1h])", "network")
    assert seen["sersic"] == -history["train_nats_per_pixel"].iloc[-1]


def test_submitting_again_starts_no_finished_task(study, toy_bucket):
    again = Run(study.namespace, submit(study.namespace, STUDY=f"{toy_bucket}/study.yaml", OUT=study.out))
    assert (again.phase, again.steps) == ("Succeeded", ["select", "finish"])


def test_evaluation_plans_only_the_simulations(planes, minio, bucket, toy_bucket, reference):
    namespace = Namespace(planes[ARGO_VERSIONS[0]]).install_with_bucket(minio)
    name = submit(namespace, STUDY=f"{toy_bucket}/study.yaml", REFERENCE=reference, OUT=bucket)
    # The schedule's tests run these steps.
    run = Run(namespace, name, Only(namespace, "select"))
    assert run.steps == [
        "select",
        *["prepare-simulations"] * 2,
        *["score"] * 2,
        "compare",
        "report",
        "finish",
    ]


def test_bad_input_is_not_retried_and_sets_the_waiters_exit_code(
    namespace, minio, monitoring, bucket, toy_bucket
):
    namespace.install_with_bucket(minio, metrics={"pushgateway": monitoring.gateway})
    with make("submit", namespace, STUDY=f"{toy_bucket}/study.yaml", OUT=bucket, WAIT=1) as command:
        name = command.stdout.readline().strip()
        (copy,) = urls.find(f"{bucket}/work/studies/*")
        urls.write(copy.url, b"recipie: paper")
        run = Run(namespace, name)
        _, log = command.communicate()
    assert (run.phase, run.steps) == ("Failed", ["select", "finish"])
    assert "recipie: unknown key; did you mean `recipe`?" in log
    assert "Error 2" in log  # as make reports its command's exit code
    assert monitoring.query(f'llr_last_run_failed{{output="{bucket}"}}', "kind") == {"run": 1}


@pytest.fixture
def full_study(tiny_study, tmp_path):
    (tmp_path / "full.yaml").write_text(
        yaml.safe_dump(yaml.safe_load(tiny_study.read_text()) | {"size": "full"})
    )
    return tmp_path / "full.yaml"


def steps_on_gpus(run):
    """Return the steps whose pods have the pool's GPUs, image, selector and tolerations: all, or none."""
    steps = set()
    for attempt in run.attempts:
        main, pod = main_of(attempt.pod), attempt.pod["spec"]
        placed = (
            main["resources"]["limits"].get("nvidia.com/gpu"),
            main["image"].endswith("-cuda"),
            {key: pod[key] for key in POOL if key in pod},
        )
        assert placed in (("2", True, POOL), (None, False, {}))
        steps |= {attempt.step} if placed[0] else set()
    return steps


def test_small_networks_take_no_gpu(study):
    assert steps_on_gpus(study) == set()
    assert [probe.pod["metadata"]["generateName"] for probe in study.probes] == ["probe-pod-"]


def test_full_networks_go_to_the_gpu_pool_or_else_to_cpus(namespace, minio, bucket, toy_bucket, full_study):
    namespace.install_with_bucket(minio, gpu={"count": 0, **POOL})
    arguments = ("--out", bucket, "--data-root", toy_bucket, "--namespace", namespace.name)
    done = llr("submit", full_study, *arguments, env=as_user(namespace))
    assert "will run on CPUs" in done.stderr
    name = done.stdout.strip()
    run = Run(namespace, name, Only(namespace, "select"))
    assert (run.steps.count("train"), steps_on_gpus(run)) == (6, set())

    values = {
        "gpu": {"count": 2, "parallelism": 1, **POOL},
        "pod": {"env": [{"name": "CUDA_VISIBLE_DEVICES", "value": "-1"}]},
    }
    namespace.install(
        {"storage": {"existingSecret": "keys", "endpoint": minio["AWS_ENDPOINT_URL"]}, **values}
    )
    selected = run.attempts[0].files
    run = Run(namespace, name, lambda pod, paths: Attempt(pod, 0, files=selected))
    assert (run.steps.count("train"), steps_on_gpus(run)) == (6, {"train", "score"})

    # A pod that finds none of its GPUs fails at once, and is not tried again.
    run = Run(namespace, name, Only(namespace, "select", "train"))
    (attempt,) = (attempt for attempt in run.attempts if attempt.step == "train")
    assert (run.phase, attempt.code) == ("Failed", 1)
    assert "promised 2 GPU(s), but TensorFlow finds 0" in attempt.log


@pytest.fixture(scope="module")
def example(planes):
    """A namespace in which pods get two retries, and the name of a Workflow there."""
    namespace = Namespace(planes[ARGO_VERSIONS[-1]])
    schedule = dict.fromkeys(["releases", "reference", "out"], "s3://bucket") | {"enabled": True}
    namespace.install({"workflow": {"retries": 2}, "gpu": {"count": 1, **POOL}, "schedule": schedule})
    workflow = yaml.safe_load((REPOSITORY / "k8s" / "examples" / "study.yaml").read_text())
    return namespace, namespace.create(workflow)["metadata"]["name"]


@pytest.mark.parametrize(
    ("code", "attempts"), [(1, 1), (2, 1), (75, 3), (137, 3), (255, 3), (64, 3), (0, 3), (None, 3)]
)
def test_all_but_llrs_own_final_failures_are_retried_up_to_the_limit(example, code, attempts):
    def launch(pod, paths):
        return Attempt(pod, code, evicted=code == 0) if step_of(pod) == "select" else Attempt(pod, 0)

    run = Run(*example, launch)
    assert run.steps == ["select"] * attempts + ["finish"]
    assert run.phase != "Succeeded"


def test_a_pool_without_nodes_fails_the_workflow_at_its_timeout(example):
    def no_nodes(pod, paths):
        return Attempt(pod, None, unschedulable=True)

    def no_gpus(pod, paths):
        if "nodeSelector" in pod["spec"]:
            return no_nodes(pod, paths)
        planned = {"train-full": '["0"]', "train-full-any": "true"}
        return Attempt(pod, 0, files={path: planned.get(path.rpartition("/")[2], "[]") for path in paths})

    namespace, name = example
    for workflow, launch, steps, probes in (
        (name, no_nodes, ["finish"], 1),
        (name, no_gpus, ["select", "finish"], 2),
        (fire(namespace), no_nodes, ["discover"], 0),
    ):
        run = Run(namespace, workflow, launch)
        assert (run.phase, run.steps, len(run.probes)) == ("Failed", steps, probes)
    with pytest.raises(LlrError, match="discover: it did not start in time"):
        follow(client(namespace), workflow, print)
