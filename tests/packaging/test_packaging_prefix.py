"""`make install` and `make uninstall`, the man page and completion."""

import re
import sys

import pytest

from tests.packaging.harness import by_make, make, run
from tests.paths import BUILD, REPO


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    return by_make(tmp_path_factory.mktemp("installed")).prefix / "share"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def help_of(*words):
    return run(BUILD / "gpushim", *words, "--help").stdout


def flags_by_command():
    commands = re.findall(r"^  (\w+) ", help_of(), re.M)
    assert {"run", "report", "doctor"} < set(commands)
    return {name: re.findall(r"^  (?:-\w, )?(--\S+)", help_of(name), re.M) for name in commands}


def test_uninstall_removes_what_was_installed_and_nothing_else(tmp_path):
    place = ["PREFIX=/opt/tools", f"DESTDIR={tmp_path}"]
    other = tmp_path / "opt/tools/share/doc/gpushim/my-notes"
    other.parent.mkdir(parents=True)
    other.touch()
    said = make("install", *place, "PYTHON_DIR=/srv/python").stdout
    assert "put /srv/python on PYTHONPATH" in said
    assert (tmp_path / "srv/python/gpushim/bin/gpushim").samefile(
        tmp_path / "opt/tools/bin/gpushim"
    )
    run(sys.executable, "-m", "compileall", tmp_path / "srv/python")
    make("uninstall", *place)
    assert files_in(tmp_path) == {"opt/tools/share/doc/gpushim/my-notes"}
    assert not (tmp_path / "srv/python/gpushim").exists()
    assert "nothing is installed" in make("uninstall", *place, status=2).stderr


def test_installing_again_spares_a_running_jobs_shim_and_leaves_no_old_file(tmp_path):
    make("install", f"PREFIX={tmp_path}", "PYTHON_DIR=old")
    shim = tmp_path / "lib/libgpushim.so"
    (tmp_path / "mapped").hardlink_to(shim)
    make("install", f"PREFIX={tmp_path}")
    assert not shim.samefile(tmp_path / "mapped")
    assert not files_in(tmp_path / "old")


def test_the_package_goes_where_the_prefixs_own_python_looks(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    said = make("install", f"PREFIX={tmp_path}", f"PYTHON={tmp_path}/bin/python").stdout
    assert "PYTHONPATH" not in said
    run(tmp_path / "bin/python", "-c", "import gpushim; gpushim.Error", cwd="/")


def test_a_relative_prefix_is_refused(tmp_path):
    done = make("install", "PREFIX=here", f"DESTDIR={tmp_path}/", status=2)
    assert done.stderr.startswith("error: PREFIX must be an absolute path")
    assert not files_in(tmp_path)


def test_a_prefix_may_hold_quotes_and_spaces(tmp_path):
    prefix = tmp_path / "o'neill's tools"
    make("install", f"PREFIX={prefix}")
    assert "bin/gpushim" in files_in(prefix)
    make("uninstall", f"PREFIX={prefix}")
    assert not files_in(tmp_path)


def test_the_man_page_has_every_command_flag_and_setting(share):
    done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", share / "man/man1/gpushim.1")
    assert done.stderr == ""
    sections = dict(re.findall(r"^   gpushim (\w+)(.*?)(?=^ {0,3}\S)", done.stdout, re.M | re.S))
    for command, flags in flags_by_command().items():
        entries = re.findall(r"^ {7}(?:-\w, )?(--\S+)", sections[command], re.M)
        assert set(flags) - set(entries) == {"--help"}
    table = (REPO / "trace/common/settings_table.c").read_text()
    environment = done.stdout.split("\nENVIRONMENT\n")[1]
    assert re.findall(r"^ {7}(GPUSHIM_\w+)", environment, re.M) == re.findall(
        r'"(GPUSHIM_\w+)"', table
    )
    assert "(default gpushim-out)" in " ".join(environment.split())


def test_bash_completes_commands_flags_and_choices(share):
    def offers(*words):
        script = """source "$1"; shift; COMP_WORDS=(gpushim "$@") COMP_CWORD=$#
            $(complete -p gpushim | sed 's/.*-F //; s/ .*//'); echo "${COMPREPLY[@]}" """
        path = share / "bash-completion/completions/gpushim"
        return run("bash", "-c", script, "bash", path, *words).stdout.split()

    assert offers("rep") == ["report"]
    for command, flags in flags_by_command().items():
        assert offers(command, "--") == flags
    assert offers("run", "--log", "") == ["quiet", "warn", "info", "debug"]
    assert "parquet" in offers("export", "-f", "p")
    assert "printenv" in offers("run", "--", "printen")
    assert offers("run", "--", "python", "--") == offers("report", "") == []
