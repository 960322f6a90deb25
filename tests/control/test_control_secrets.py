"""Made-up secrets in a job's environment and command reach nothing that gpushim writes."""

import ctypes
import gzip
import json
import shlex

from tests.control.live import end, launch, status
from tests.scenarios import sweeps
from tests.scenarios.collectives import Rank

SECRET = "madeup"
NAMES = ["HF_TOKEN", "PLAIN", "GPUSHIM_NO_SETTING", "NCCL_X", "CUDA_X", "TORCH_X", "PYTORCH_X"]
NAMES += ["MASTER_ADDR", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "PMIX_NAMESPACE", "LOCAL_RANK"]
ENVIRONMENT = {name: f"{SECRET}-{name}" for name in NAMES} | {"RANK": 0}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def contents(path):
    """Its name and bytes, with whatever is packed in them."""
    data = path.read_bytes() if path.is_file() else b""
    parts = [bytes(path), gzip.decompress(data) if path.suffix == ".gz" else data]
    zstd, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(1 << 22)
    size, at = ctypes.c_size_t, -1
    zstd.ZSTD_findFrameCompressedSize.restype = zstd.ZSTD_decompress.restype = ctypes.c_ssize_t
    while (at := data.find(ZSTD_MAGIC, at + 1)) >= 0:
        packed = zstd.ZSTD_findFrameCompressedSize(data[at:], size(len(data) - at))
        unpacked = zstd.ZSTD_decompress(room, size(len(room)), data[at:], size(max(packed, 0)))
        parts.append(room[: max(unpacked, 0)])
    return b"\n".join(parts)


def holders(folder, word):
    return [path.name for path in folder.rglob("*") if word.encode() in contents(path)]


def facts(job):
    (file,) = job.files()
    return Rank(file).facts


def test_no_file_holds_the_environment_or_a_secret_of_the_command(job):
    program = "init until-file end [ launch a 1 sync sleep 10 ]"
    program += f" chdir x://me:{SECRET}@host/../.."
    (job.folder / "x:" / f"me:{SECRET}@host").mkdir(parents=True)
    then = f": --password {SECRET} visible"
    running = launch(job, program, capture="all", then=then, log="debug", **ENVIRONMENT)
    assert status(job, "activity") == ["tracing"]
    end(job, running)
    (trace,) = job.files()
    for form in ("chrome", "perfetto", "pprof", "sqlite", "rpd"):
        assert job.ask("export", "-f", form, "-o", f"{job.out}/all/", path=trace).returncode == 0
    assert job.ask("report", "--html", job.out / "page.html", path=trace).returncode == 0
    assert list(job.out.glob("r.replies/*"))
    assert holders(job.out, SECRET) == []
    assert {trace.name, "page.html"} < set(holders(job.out, "***@host"))
    assert facts(job)["setting.GPUSHIM_THEN"] == ": --password *** visible"


def test_a_title_is_masked(job):
    job.run(["title", f"w --key {SECRET}", "init"])
    assert holders(job.out, "w --key ***") and not holders(job.out, SECRET)


def test_a_command_that_is_cut_inside_a_password_loses_that_word(job):
    job.run(["init", "launch", f"x://me:{SECRET * 2000}@host", "0"])
    assert holders(job.out, "launch") and not holders(job.out, SECRET)


def test_the_complaint_about_a_setting_is_masked(job):
    (warning,) = job.run("init", then=f"TOKEN={SECRET} up {'x' * 5000}").warnings
    assert "TOKEN=*** up" in warning
    assert holders(job.out, "TOKEN=*** up") and not holders(job.out, SECRET)


def test_a_sweep_passes_secrets_to_its_job_and_keeps_none(job):
    flags = shlex.split(f"--set API_KEY={SECRET}1,{SECRET}2 --set DB=x://me:{SECRET}@host")
    script = f'echo "$API_KEY $DB $2" >>heard; {sweeps.LOOP}; echo "error: $DB"; exit 1'
    command = ["sh", "-c", script, "sh", "--token", SECRET]
    said = []
    for form in (["--json"], ["--csv"], [], ["--dry-run"], ["--html", job.out / "page.html"]):
        said.append(sweeps.start(job, flags + form, command, **ENVIRONMENT).finish())
    assert SECRET not in str(said)
    assert holders(job.out, SECRET) == ["output.log"] * 2
    heard = (job.folder / "heard").read_text().splitlines()
    assert heard == [f"{SECRET}{n} x://me:{SECRET}@host {SECRET}" for n in (1, 2)]
    answer = json.loads(said[0].stdout)
    assert answer["command"][-2:] == ["--token", "***"]
    assert [row["config"] for row in answer["results"]] == [
        {"API_KEY": f"***#{n}", "DB": "x://***@host"} for n in (1, 2)
    ]
    assert "error: x://***@host" in answer["results"][0]["cause"]
