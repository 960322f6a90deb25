"""Each detaching of CUPTI leaks GPU memory, so a long run must stop doing it."""


def test_cupti_is_detached_only_so_often_and_later_windows_work(job):
    window = "start launch inside 2 stop sync"
    program = f"init repeat 32 [ {window} wait gone ] repeat 3 [ {window} sleep 250 ]"
    running = job.start(program, capture="profiler-api")
    for count in range(1, 33):
        running.expect("gone")
        job.wait_for_event("detach", count)
        running.resume()
    running.finish()
    assert (job.events()["attach"], job.events()["detach"]) == (33, 32)
    assert job.kernels() == {"inside": 70}
    assert "CUPTI stays attached" in str(job.report())
