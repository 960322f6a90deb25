"""Exports tables, and reads them with DuckDB and Spark in the ways that the manual gives."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.command.cli import gpushim
from tests.paths import BUILD, REPO

ENGINES = BUILD / "engines"
MANUAL = (REPO / "docs/tables.md").read_text()
WITH_ARROW = {"PYTHONPATH": str(ENGINES / "site")}

needs_engines = pytest.mark.skipif(
    not (ENGINES / "installed.txt").exists(), reason="`make setup` installs pyarrow and the engines"
)


def export_words(path, out, *options):
    return ["export", path, "-f", "parquet", "-o", out, "--python", sys.executable, *options]


def export(path, out, *options, **more):
    return gpushim(*export_words(path, out, *options), env=os.environ | WITH_ARROW, **more)


def documented(heading, language="sql"):
    """The first such block under the heading."""
    return re.search(rf"^#+ {heading}\n.*?```{language}\n(.*?)```", MANUAL, re.S | re.M)[1]


def duck(folder):
    """A function from a query to its rows, with a view of each table."""
    sys.path.append(str(ENGINES / "site"))
    try:
        import duckdb
    finally:
        sys.path.pop()
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    for table in folder.iterdir():
        view = documented("Queries").replace("kernels", table.name)
        connection.execute(view.replace("'tables/", f"'{folder}/"))

    def ask(query):
        result = connection.execute(query)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    return ask


SPARK_SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    # The rest only shorten a small job.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
}

SPARK_JOB = """
import json, sys
from pyspark.sql import SparkSession
settings, views, queries = json.load(sys.stdin)
spark = SparkSession.builder.config(map=settings).getOrCreate()
exec(views)
rows = [[row.asDict() for row in spark.sql(query).collect()] for query in queries]
spark.stop()
print(json.dumps(rows))
"""


def spark(folder, queries):
    """Each query's rows, from one session."""
    variables = {
        "PYTHONPATH": f"{ENGINES}/spark:{ENGINES}/site",
        "SPARK_HOME": str(ENGINES / "spark/deps"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_DIRS": str(folder.parent / "spark"),
    }
    done = subprocess.run(
        [sys.executable, "-c", SPARK_JOB],
        input=json.dumps([SPARK_SETTINGS, documented("Queries", "python"), queries]),
        cwd=folder.parent,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
