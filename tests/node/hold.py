"""`make node` keeps a real node up until Ctrl-C. `ARGS=LINK` gives its launcher a path of your choice."""

import asyncio
import sys
from pathlib import Path

from tests.node.harness import launch


async def main():
    link = Path(sys.argv[1]).absolute() if sys.argv[1:] else None
    if link and link.exists():
        return f"{link} exists. Use the node that runs there, or choose another path."
    async with launch.start() as launcher:
        if link:
            link.unlink(missing_ok=True)  # left dangling by a node that was killed
            link.symlink_to(launcher)
        try:
            print(f"Run any command in its network, such as: {link or launcher} kubectl get nodes", flush=True)
            await asyncio.Event().wait()
        finally:
            if link:
                link.unlink(missing_ok=True)


if __name__ == "__main__":
    launch.main(main)
