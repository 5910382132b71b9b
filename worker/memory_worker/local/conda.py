"""A script that installs one conda package. Usage: conda.py CHANNEL SPEC PREFIX DOWNLOADS.

It runs as a process of its own so that rattler's event loop and native threads stay out of the caller,
which may have a loop running. Progress goes to standard error, and the cause of a failure to standard output.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_package(channel: str, spec: str, prefix: Path, downloads: Path) -> None:
    gateway = Gateway(cache_dir=downloads / "index", show_progress=True)
    records = await solve([channel], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB ...", file=sys.stderr)
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=True)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install_package(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])))
    except Exception as error:  # rattler's errors share no base class.
        print(error, flush=True)
        status = 1
    # Skips interpreter shutdown, during which a native thread that calls back into Python would crash.
    os._exit(status)
