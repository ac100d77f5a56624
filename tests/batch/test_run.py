import csv
import multiprocessing
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from rpca_video.batch import workers
from rpca_video.batch.run import Batch
from rpca_video.frames import no_progress
from rpca_video.options import BatchOptions, Settings
from rpca_video.output.staging import workspace
from rpca_video.pipeline.job import Job
from tests.application import COMMAND, contents, names, read_report, write_video

TIMEOUT = 300  # Seconds after which a wait counts as a hang.


@pytest.fixture
def three_clips(here, hopping):
    for count, name in enumerate("abc", 10):
        write_video(f"in/{name}.mp4", hopping.frames[:count])


def summary():
    return list(csv.DictReader(Path("separated/summary.csv").read_text().splitlines()))


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.mark.usefixtures("three_clips")
def test_a_bad_file_fails_alone_and_running_again_resumes(command):
    Path("=SUM(A1).mp4").write_text("not a video")
    arguments = "separate", "=SUM(A1).mp4", "in", "--jobs", 2, "--max-memory", "2G"

    first = command(*arguments, "--json")

    assert first.code == 1
    assert first.err.splitlines()[-2:] == ["1 of 4 inputs failed:", "  =SUM(A1).mp4"]
    assert sorted(line["status"] for line in first.lines) == ["done"] * 3 + ["failed"]
    assert names("separated") == ["a", "b", "c", "summary.csv"]
    assert read_report("separated/a")["options"]["max_memory"] == 2**30
    assert [(row["input"], row["status"], row["frames"]) for row in summary()] == [
        ("./=SUM(A1).mp4", "failed", ""),
        ("./in/a.mp4", "done", "10"),
        ("./in/b.mp4", "done", "11"),
        ("./in/c.mp4", "done", "12"),
    ]
    assert summary()[0]["message"].startswith("'=SUM(A1).mp4: ")

    before = contents("separated/b")
    second = command("separate", "in")

    assert (second.code, second.out) == (
        0,
        "0 done, 3 skipped, 0 failed; results are in separated\n",
    )
    assert contents("separated/b") == before
    assert [row["status"] for row in summary()] == ["failed"] + ["skipped"] * 3


@pytest.mark.usefixtures("three_clips")
def test_a_foreign_summary_stops_the_batch_before_any_work(command):
    Path("separated").mkdir()
    Path("separated/summary.csv").write_text("my,own\n")

    assert command("separate", "in").code == 1
    assert contents("separated") == {"summary.csv": b"my,own\n"}


@pytest.mark.usefixtures("three_clips")
def test_a_killed_worker_fails_only_its_input():
    others = set(multiprocessing.active_children())
    outcomes = Batch([Path("in")], Settings(), BatchOptions()).run(no_progress)
    with workspace(Path("separated/b")):  # Holds the worker up on its second job.
        first = next(outcomes)
        (worker,) = set(multiprocessing.active_children()) - others
        worker.kill()
    second, third = outcomes

    assert [each.status for each in (first, second, third)] == ["done", "failed", "done"]
    assert "b.mp4: its worker was killed" in str(second.error)
    assert names("separated") == ["a", "c", "summary.csv"]


@pytest.mark.usefixtures("three_clips")
def test_workers_do_not_outlive_a_killed_batch():
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    with (
        workspace(Path("separated/b")),
        subprocess.Popen([*COMMAND, "separate", "in"], stdout=subprocess.PIPE) as batch,
    ):
        assert batch.stdout.readline().startswith(os.fsencode(Path("in/a.mp4")))
        workers = psutil.Process(batch.pid).children()
        batch.kill()
        assert workers
        wait_for(lambda: all(map(ended, workers)))
    assert names("separated") == ["a"]


@pytest.mark.usefixtures("three_clips")
def test_a_cluster_finishes_the_batch_although_a_worker_is_lost(command):
    from distributed import Client, LocalCluster

    Path("in/d.mp4").write_text("not a video")
    size = {"n_workers": 2, "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **size) as local,
        Client(local) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        processes = client.run(os.getpid)

        def busy_with_the_last_job():
            busy = [worker for worker, jobs in client.processing().items() for _ in jobs]
            return len(busy) == 1 and Path("separated/a").exists() and busy[0]

        with workspace(Path("separated/c")):  # Holds a worker up in the middle of a job.
            arguments = "separate", "in", "--scheduler", local.scheduler_address, "--json"
            running = thread.submit(command, *arguments)
            psutil.Process(processes[wait_for(busy_with_the_last_job)]).kill()
        done = running.result()

    statuses = {Path(line["input"]["path"]).name: line["status"] for line in done.lines}
    # A job whose worker is lost before its answer is fetched runs again, and finds its result.
    assert {statuses.pop("a.mp4"), statuses.pop("b.mp4")} <= {"done", "skipped"}
    assert statuses == {"c.mp4": "done", "d.mp4": "failed"}
    assert names("separated") == ["a", "b", "c", "summary.csv"]
    assert read_report("separated/c")["input"]["frames"] == 12


# On a worker: b.mp4 ends the process, and a.mp4 lasts until then if b.mp4 is beside it.
DEADLY_CLIP = """
import os, threading
from rpca_video.batch import workers
from rpca_video.batch.outcome import Outcome

def dask_setup(worker):
    together = threading.Barrier(2)
    def attempt(job, *shares):
        if not os.path.exists(job.input.with_name("struck")):
            together.wait()
            if job.input.name == "a.mp4":
                threading.Event().wait()
        if job.input.name == "b.mp4":
            job.input.with_name("struck").touch()
            os._exit(1)
        return Outcome(job.input, job.folder, "done")
    workers.attempt_within = attempt
"""


def test_a_clip_that_kills_its_dask_worker_does_not_fail_the_one_beside_it(here):
    import dask
    from distributed import LocalCluster

    jobs = [Job(Path(f"{name}.mp4"), Path(name), Settings()) for name in "ab"]
    size = {"n_workers": 1, "threads_per_worker": 2, "preload": [DEADLY_CLIP]}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(host="127.0.0.1", dashboard_address=None, **size) as local,
    ):
        outcomes = list(workers.run_on_cluster(jobs, local.scheduler_address))

    assert sorted((each.input.stem, each.status) for each in outcomes) == [
        ("a", "done"),
        ("b", "failed"),
    ]


def test_an_absent_scheduler_is_one_line(command, hopping_video, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        done = command("separate", "clip.mp4", "--scheduler", address)

    assert (done.code, len(done.err.splitlines())) == (1, 1)
    assert address in done.err
    assert names(".") == ["clip.mp4"]
