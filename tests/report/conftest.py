import pytest
from click.testing import CliRunner

from pipeline.cli import commands
from pipeline.core.errors import MonitorError


@pytest.fixture
def cli():
    """Runs a command in this process. `status` is what the process would exit with."""

    def run(*words):
        result = CliRunner().invoke(commands, list(map(str, words)))
        if not isinstance(result.exception, MonitorError | SystemExit | None):
            raise result.exception
        result.status = getattr(result.exception, "exit_status", result.exit_code)
        return result

    return run
