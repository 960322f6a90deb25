"""Links that wait in a shared folder, under the names that gpushim will use."""

import os
import shutil
from pathlib import Path

import pytest

from tests.command.cli import refusal
from tests.control.live import begin, end, give_away, launch, status, tell
from tests.scenarios import sweeps
from tests.scenarios.harness import eventually
from tests.tables.engines import WITH_ARROW, export_words, needs_engines

WORK = "init launch a 5 sync"


@pytest.fixture
def private(job):
    """A folder with one file, which no test may change."""
    folder = job.folder / "private"
    folder.mkdir()
    job.out.mkdir()
    (folder / "file").write_text("mine")
    yield folder
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"file": b"mine"}


def plant(path, target):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    return path


def first_name(job, running, rank=0):
    return job.out / f"r-rank{rank}-{os.uname().nodename}-{running.process.pid}.gpushim"


def test_a_trace_and_its_segments_pass_over_links(job, private):
    program = "wait planted init until-file end [ launch a 100 sync ]"
    running = job.start(program, run_id="r", capture="all", max_size="256k", SIM_KERNEL_NS=0)
    running.expect("planted")
    first = plant(first_name(job, running), private / "file")
    os.link(private / "file", job.out / f"{first.stem}_2.gpushim")
    plant(job.out / f"{first.stem}_3.1.gpushim", private / "new")
    running.resume()
    eventually(lambda: list(job.out.glob("*_3.[2-9]*.gpushim")), "there is another segment")
    assert end(job, running)[0].warnings == []


def test_a_trace_is_not_renamed_onto_a_link(job, private):
    running = launch(job, "init wait planted title VLLM::W_TP3")
    running.expect("planted")
    link = plant(first_name(job, running, rank=3), private / "file")
    running.resume()
    (warning,) = running.finish().warnings
    assert "could not be renamed" in warning and link.is_symlink()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_trace_that_was_swapped_for_a_link_is_not_opened_again(job, private, link):
    running = launch(job)
    (trace,) = job.files()
    tell(job, "start")
    trace.rename(job.folder / "moved")
    link(private / "file", trace)
    (job.out / "alias.gpushim").symlink_to(job.folder / "moved")
    job.ask("stop", path=job.out / "alias.gpushim")
    (warning,) = end(job, running)[0].warnings
    assert "recording has stopped" in warning


def test_requests_and_replies_replace_links(job, private):
    running = launch(job)
    plant(job.out / "r.request", private / "file")
    assert status(job, "activity") == ["watching"]
    (reply,) = (job.out / "r.replies").iterdir()
    plant(reply, private / "file")
    plant(reply.with_name(f".{reply.name}"), private / "file")
    assert status(job, "activity") == ["watching"]
    end(job, running)


@pytest.mark.parametrize("foreign", [False, True])
def test_no_reply_goes_into_a_link_or_another_users_folder(job, private, foreign):
    replies = job.out / "r.replies"
    if foreign:
        replies.mkdir()
        give_away(replies)
    else:
        plant(replies, private)
    running = launch(job)
    begin(job, "status")
    eventually(lambda: "cannot answer" in str(job.report()["notices"]), "the job has tried")
    end(job, running)
    assert not list(replies.glob("[0-9a-f]" * 16))


def test_exports_after_a_window_follow_no_link(job, private):
    running = job.start("wait planted " + WORK, run_id="r", export="chrome,html")
    running.expect("planted")
    spare = f"r-{os.uname().nodename}-{running.process.pid}-TP-0"
    for suffix, target in ((".trace.json.gz", private), (".html", private / "file")):
        for name in ("r-TP-0", spare, f".{spare}"):
            plant(job.out / (name + suffix), target)
    running.resume()
    running.finish()
    made = [job.out / (spare + suffix) for suffix in (".trace.json.gz", ".html")]
    eventually(lambda: not any(map(Path.is_symlink, made)), "the exports are made")
    assert all(path.stat().st_size for path in made)


def test_an_export_into_a_folder_replaces_a_link(job, private):
    job.run(WORK, run_id="r")
    link = plant(job.out / "r-TP-0.trace.json.gz", private / "file")
    tell(job, "export", "-f", "chrome", "-o", job.out)
    assert not link.is_symlink()


@needs_engines
@pytest.mark.parametrize("place", ["kernels", "kernels/run=r/rank=0"])
def test_tables_refuse_a_link_for_a_folder(job, private, place):
    job.run(WORK, run_id="r")
    link = job.folder / "tables" / place
    link.parent.mkdir(parents=True)
    plant(link, private)
    words = export_words(job.out, job.folder / "tables")
    assert f"{link}: it is a link" in refusal(*words, env=os.environ | WITH_ARROW)


def test_a_named_link_is_followed_if_it_is_the_users_own(job):
    job.run(WORK)
    link = plant(job.folder / "link", "out/../target")
    tell(job, "export", "-f", "folded", "-o", link)
    assert link.is_symlink() and link.read_text()
    assert tell(job, "export", "-f", "folded", "-o", "/dev/stderr")[1].endswith(link.read_text())
    assert "links" in tell(job, "export", "-f", "folded", "-o", plant(link, link), status=2)[1]


def test_a_named_link_of_another_users_is_refused(job, private):
    job.run(WORK)
    file, folder = plant(job.out / "a", private / "file"), plant(job.out / "b", private)
    give_away(file)
    give_away(folder)
    for words in (
        ["export", "-f", "chrome", "-o", file],
        ["export", "-f", "chrome", "-o", plant(job.folder / "own", file)],
        ["export", "-f", "chrome", "-o", folder],
        ["export", "-f", "parquet", "-o", folder],
        ["report", "--html", file],
        ["status", "--prometheus", "-o", file],
    ):
        assert "it is a link that user" in tell(job, *words, status=2)[1]


def test_a_sweep_follows_no_link(job, private):
    def run(status):
        command = f'{sweeps.LOOP}; ln -s {private}/file "$GPUSHIM_DIR/result.txt"'
        return sweeps.start(job, "--set N=1 --fresh", command).finish(status).stderr

    lock = plant(job.out / "sweep.lock", private / "new")
    assert "sweep.lock: it is a link" in run(2)
    lock.unlink()
    run(0)
    (folder,) = job.out.glob("N=1-*")
    plant(folder / "output.log", private / "file")
    run(0)
    assert not any(path.is_symlink() for path in folder.iterdir())
    plant(folder, private)
    assert f"{folder.name}: it is a link" in run(2)


def test_a_sweep_does_not_quote_a_log_that_is_a_link(job, private):
    (row,) = sweeps.sweep(job, "--set N=1", "echo said; false")["results"]
    assert "said" in row["cause"]
    plant(Path(row["log"]), private / "file")
    (row,) = sweeps.sweep(job, "--set N=1", "echo said; false")["results"]
    assert row["resumed"] and "mine" not in row["cause"]
