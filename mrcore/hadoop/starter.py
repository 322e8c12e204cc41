"""The bundle's `__main__.py`. It runs on any Python 3, so as to get away from an old one."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import traceback

# URIs in hex, since Hadoop cuts a variable at a space and garbles it in the C locale.
FAILURES_VARIABLE, OUTPUT_VARIABLE = "MR_FAILURES", "MR_OUTPUT"
# Set unless the user chose the interpreter.
ANY_PYTHON_VARIABLE = "MR_ANY_PYTHON"
# The job's user. It is set only in a task that has Hadoop's classes on its class path.
USER_VARIABLE = "MR_TASK_USER"
FS_SHELL = "org.apache.hadoop.fs.FsShell"
_OLDEST = (3, 10)
# YARN counts address space against the container, and by default a JVM reserves gigabytes.
_SMALL_JVM = "-Xmx128m -XX:CompressedClassSpaceSize=64m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def _setting(name: str) -> str:
    return os.environ.get("mapreduce_" + name, "")


def uri_in(variable: str) -> str:
    return bytes.fromhex(os.environ[variable]).decode("utf-8")


def task_java() -> "tuple[list[str], dict[str, str]]":
    """Return the command of a small JVM with this task's class path, and its variables."""
    java = os.path.join(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else ""
    # Without Kerberos, it would act as whoever runs the container.
    variables = dict(os.environ, HADOOP_USER_NAME=os.environ[USER_VARIABLE])
    variables.update(LC_ALL="C.UTF-8", MALLOC_ARENA_MAX="1")
    return [java or "java", *_SMALL_JVM.split()], variables


def job_configuration() -> "list[str]":
    """Return the options that give `hadoop fs` the properties of a task's job."""
    return ["-conf", os.path.abspath("job.xml")] if os.path.exists("job.xml") else []


def _publish(uri: str, content: object) -> None:
    """Write a value as a file of JSON."""
    java, variables = task_java()
    # From stdin, since only then are missing parents created.
    put = [*java, FS_SHELL, *job_configuration(), "-put", "-f", "-", uri]
    subprocess.run(
        [word.encode() for word in put],
        input=json.dumps(content).encode() + b"\n",
        stdout=sys.stderr,
        env=variables,
        check=True,
    )


def _switch_to_newer_python() -> None:
    """Replace this process with a Python that is new enough, if PATH has one."""
    for minor in range(_OLDEST[1], 30):
        newer = shutil.which(f"python3.{minor}")
        # It may be a version manager's stand-in for one that is switched off.
        if newer and not subprocess.call([newer, "-V"], stdout=sys.stderr):
            os.execv(newer, [newer, "-I", "-X", "utf8", *sys.argv])


def _run(bundle: str) -> "dict[str, object] | None":
    """Run the task, and return what went wrong, if anything."""
    if sys.version_info >= _OLDEST:
        sys.path[0] = os.path.join(bundle, "lib")
        # These reserve gigabytes of address space too, unless they are told not to.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        node = importlib.import_module("mrcore.hadoop.node")
        failure: dict[str, object] | None = node.serve(
            bundle, sys.argv[1], int(sys.argv[2]), sys.argv[3:]
        )
        return failure
    if os.environ.pop(ANY_PYTHON_VARIABLE, ""):
        _switch_to_newer_python()
    found = f"{sys.executable} on the nodes is Python {sys.version.split()[0]}"
    advice = "Name one with --python, or ship one with --archive."
    return {"advice": f"{found}; tasks need 3.10 or later. {advice}"}


def main() -> None:
    os.environ[USER_VARIABLE] = _setting("job_user_name")
    try:
        failure = _run(os.path.dirname(os.path.abspath(__file__)))
    except Exception:
        failure = {"advice": traceback.format_exc()}
    if failure:
        print(failure["advice"], file=sys.stderr)
        # Hadoop tells its client only an exit code, so leave the error where the client looks.
        attempt = _setting("task_attempt_id")
        _publish(f"{uri_in(FAILURES_VARIABLE)}/{attempt}", dict(failure, attempt=attempt))
        sys.exit(1)


if __name__ == "__main__":
    main()
