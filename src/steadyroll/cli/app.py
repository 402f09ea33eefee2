"""The `steadyroll` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from steadyroll.cli import commands
from steadyroll.cli.failure import Failure
from steadyroll.cli.serve import worker
from steadyroll.cli.text import print_message

# As with kubectl, these may stand before the command.
_ANYWHERE = ("-n", "--namespace", "--context", "--kubeconfig", "--task-queue", "--request-timeout")
_EXIT_CODES = """Exit codes: 0 done, or at rest; 1 failed, stalled, rolled back or cancelled; 2 bad usage or input;
3 skips remain (--strict); 4 --timeout passed; 5 Temporal, a worker or the cluster cannot be reached."""

# Plain help, since importing Rich would double its time.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    epilog=_EXIT_CODES,
)
for command in (commands.start, commands.plan, commands.status, commands.wait, commands.pause, commands.resume):
    app.command()(command)
for command in (commands.configure, commands.restart, commands.cancel, commands.undo, commands.release):
    app.command()(command)
app.command("list")(commands.list_rollouts)
app.command()(commands.history)
app.command()(commands.doctor)
app.command()(worker)
app.command()(commands.demo)
app.command()(commands.sandbox)

maintenance = typer.Typer(help="Leave pods alone, or roll them again.")
maintenance.command("add")(commands.add_maintenance)
maintenance.command("remove")(commands.remove_maintenance)
app.add_typer(maintenance, name="maintenance")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"steadyroll {version('steadyroll')}")
        raise typer.Exit


@app.callback()
def steadyroll(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Replace the pods of Kubernetes workloads at a safe pace.

    A target is statefulset/NAME (or sts/NAME), group/NAME or workerdeployment/NAME. Temporal is found by
    TEMPORAL_ADDRESS and the rest, as the temporal command finds it. New here? Run: steadyroll demo
    """


def main(args: list[str] | None = None) -> None:
    args = _command_first(sys.argv[1:] if args is None else args)
    # A short command spends most of its time importing, and much of that in collections that find nothing.
    if args[0] != "worker":
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        code = app(args, "steadyroll", standalone_mode=False)
    except typer.TyperException as error:
        context = None if isinstance(error, Failure) else getattr(error, "ctx", None)
        message = error.format_message().replace("Value error, ", "")
        print_message(f"{message.rstrip('.')}. See: {context.command_path} --help" if context else message)
        code = error.exit_code
    sys.exit(code)


def _command_first(args: list[str]) -> list[str]:
    at = 0
    while at < len(args) and args[at].partition("=")[0] in _ANYWHERE:
        at += 1 if "=" in args[at] else 2
    return [*args[at:], *args[:at]] if args[at:] else ["--help"]
