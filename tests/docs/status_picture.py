"""`python -m tests.docs.status_picture` writes docs/status.svg: `steadyroll status`, midway in a real rollout."""

import asyncio
import io
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from bench.rig import rig
from tests.integration.cli.conftest import Cli
from tests.support.shared import attach_or_start_sandbox
from tests.support.waves import child_of

PICTURE = Path(__file__).parents[2] / "docs/status.svg"
WIDTH = 84
COLOURS = [(0, 0, 0), (255, 123, 114), (63, 185, 80), (227, 179, 65), (88, 166, 255), (210, 168, 255), (57, 197, 207)]
THEME = TerminalTheme((13, 17, 23), (230, 237, 243), [*COLOURS, (230, 237, 243)])
# Rich's own frame loads a font from the web.
FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix, .{unique_id}-title {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


async def status_midway(sandbox):
    async with rig(sandbox) as made:
        await made.start_worker()
        cluster, cli = made.cluster, Cli(made.cluster, made.task_queue)
        await cluster.make_set(
            "memcached", 12, boot=2, image="memcached:1.6.38", annotations={"steadyroll/maintenance": "3"}
        )
        release = ("--image", "main=memcached:1.6.39", "--by", "ci@pipeline", "--reason", "release 42")
        await cli("start", "sts/memcached", *release, "--pause-after", "5", "--detach")
        run = child_of(cluster, made.temporal, made.task_queue, "memcached")
        await run.until(reason="Checkpoint", timeout=180)
        await cli("configure", "sts/memcached", "--delay", "30s")
        await cli("resume", "sts/memcached")
        await run.until(reason="Delay", replaced=6, timeout=180)
        terminal = {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "", "COLUMNS": str(WIDTH), "LINES": "40"}
        return (await cli("status", "sts/memcached", env=terminal)).stdout


async def main():
    async with attach_or_start_sandbox() as sandbox:
        printed = await status_midway(sandbox)
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.assemble(("$ ", "dim"), "steadyroll status sts/memcached\n", Text.from_ansi(printed.rstrip())))
    PICTURE.write_text(console.export_svg(title="", theme=THEME, code_format=FRAME, unique_id="status"))
    print(printed)


if __name__ == "__main__":
    asyncio.run(main())
