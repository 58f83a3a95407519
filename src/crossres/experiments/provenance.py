"""What produced a result."""

import platform
import re
import subprocess
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import torch

import crossres


def provenance() -> dict[str, Any]:
    return {
        "version": _version(),
        "torch": str(torch.__version__),
        "hardware": hardware(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }


@cache
def _version() -> str:
    """The release and, in a checkout, the commit."""
    checkout = Path(crossres.__file__).parents[2]
    if not (checkout / ".git").exists():
        return crossres.__version__
    commit = subprocess.run("git describe --always --dirty", shell=True, cwd=checkout, capture_output=True, text=True)
    return f"{crossres.__version__}+{commit.stdout.strip()}".removesuffix("+")


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    threads = torch.get_num_threads()
    cpu = f"{name[1] if name else platform.machine()}, {threads} thread{'s' * (threads > 1)}"
    return f"{torch.cuda.get_device_name()}; {cpu}" if torch.cuda.is_initialized() else cpu
