import subprocess
import sys

WITHOUT_TYPER = """
import sys
sys.modules["typer"] = None
from memory_worker.cli.entry import main
main()
"""


def test_without_the_extra_the_command_says_so_in_one_line():
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_TYPER], capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "pip install '.[worker]'" in line
