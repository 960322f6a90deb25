"""`gpushim diff` on what the shim itself writes."""


def test_two_runs_differ_by_their_kernels_and_a_watched_one_is_not_set_against_them(job):
    def run(name, work, **settings):
        job.run(f"init repeat 30 [ {work} sync step ]", dir=job.folder / name, **settings)
        return job.folder / name

    a = run("a", "launch gemm 2 launch relu 1", steps="10-19")
    b = run("b", "launch gemm 3 launch gelu 1", capture="all")
    watched = run("watched", "launch gemm 2 launch relu 1", capture="watch")
    kernels = {row["name"]: row for row in job.json("diff", b, path=a)["kernels"]}
    assert (kernels["gelu"]["verdict"], kernels["relu"]["verdict"]) == ("added", "removed")
    assert [kernels["gemm"]["calls"][key] for key in ("a", "b", "verdict")] == [2, 3, "more"]
    answer = job.json("diff", b, "--fail-over", "5%", path=watched, status=2)
    assert answer["stages"][0]["median_ns"]["verdict"] == "not_comparable"
    (stage,) = job.json("diff", watched, path=watched)["stages"]
    assert (stage["a"]["steps"]["tracing"], stage["launches"]["a"]) == ("untraced", 3)
