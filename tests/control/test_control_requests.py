"""Which request files a job obeys."""

import os
import signal

import pytest

from tests.control.live import await_status, begin, end, give_away, launch, status, tell
from tests.scenarios.harness import eventually


def unheard_request(job, running, *options):
    """The text of a start that the job has had no chance to see."""
    path = job.out / "r.request"
    running.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, running.process.pid, os.WSTOPPED)
    start = begin(job, "start", *options)
    eventually(path.exists, "the request is made")
    text = path.read_text()
    start.process.terminate()
    start.finish(None)
    running.process.send_signal(signal.SIGCONT)
    return text


def place(job, text, spoil=lambda draft: None):
    draft = job.folder / "draft"
    draft.write_text(text)
    draft.chmod(0o644)
    spoil(draft)
    draft.rename(job.out / "r.request")


def as_symbolic_link(draft):
    target = draft.rename(draft.with_name("target"))
    draft.symlink_to(target)


def as_pipe(draft):
    draft.unlink()
    os.mkfifo(draft)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda draft: draft.chmod(0o664), "others can write"),
        (lambda draft: draft.chmod(0o646), "others can write"),
        (lambda draft: os.link(draft, draft.with_name("twin")), "is a link"),
        (as_symbolic_link, "is a link"),
        (as_pipe, "not a regular file"),
        (give_away, "neither to the job's user nor to root"),
    ],
)
def test_a_file_that_others_could_have_made_is_neither_obeyed_nor_passed_on(job, spoil, words):
    running = launch(job)
    place(job, unheard_request(job, running), spoil)
    eventually(lambda: "not obeyed" in str(job.report()["notices"]), "the job has seen it")
    assert status(job, "activity") == ["watching"]
    (warning,) = end(job, running)[0].warnings
    assert words in warning
    assert job.report()["windows"] == []


def test_a_request_left_behind_is_obeyed_once_and_not_by_a_later_process(job):
    first = launch(job, RANK=0)
    text = unheard_request(job, first)
    place(job, text)
    await_status(job, "activity", ["tracing"])
    tell(job, "stop")
    later = launch(job, RANK=0)
    assert (job.out / "r.request").read_text() == text
    await_status(job, "activity", ["watching", "watching"])
    end(job, first, later)
    assert [len(rank["windows"]) for rank in job.ranks()] == [1, 0]


def test_nonsense_and_requests_for_another_run_do_nothing(job):
    running = launch(job)
    text = unheard_request(job, running, "--steps", "+5")
    spoiled = [
        text.replace("run=r", "run=s"),
        text.replace("+5", "+x"),
        "start to=\n",
        "\x01 = =\n",
    ]
    place(job, "".join(spoiled))
    assert status(job, "activity") == ["watching"]
    end(job, running)
    assert job.report()["windows"] == []


def test_a_request_that_was_written_over_is_made_again(job):
    running = launch(job)
    running.process.send_signal(signal.SIGSTOP)
    start = begin(job, "start")
    eventually((job.out / "r.request").exists, "the request is made")
    place(job, "")
    running.process.send_signal(signal.SIGCONT)
    start.finish()
    await_status(job, "activity", ["tracing"])


def test_a_reply_that_others_could_have_written_is_not_believed(job):
    running = launch(job)
    running.process.send_signal(signal.SIGSTOP)
    asking = begin(job, "status", "--json")
    eventually((job.out / "r.request").exists, "the request is made")
    asking.process.send_signal(signal.SIGSTOP)
    running.process.send_signal(signal.SIGCONT)
    (reply,) = eventually(lambda: list(job.out.glob("r.replies/[!.]*")), "there is a reply")
    reply.chmod(0o666)
    end(job, running)
    asking.process.send_signal(signal.SIGCONT)
    assert "watching" not in asking.finish(None).stdout
