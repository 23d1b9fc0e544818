import subprocess
import sys
import textwrap


class Flaky:
    """Fails a number of times, then answers."""

    __name__ = "flaky"

    def __init__(self, failures=10**9, error=ConnectionError):
        self.failures, self.error, self.calls = failures, error, 0

    def __call__(self, *args, **kwargs):
        self.calls += 1
        if self.calls <= self.failures:
            raise self.error
        return "ok"


def events(step):
    return [event.name.removeprefix("guard.") for event in step.events]


def run_python(source, tmp_path, *arguments, check=True):
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source))
    done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, timeout=60)
    assert not check or done.returncode == 0, done.stderr
    return done
