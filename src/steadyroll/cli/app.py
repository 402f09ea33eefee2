"""The `steadyroll` command. Commands import what they need when they run, so that `--help` is quick."""

import typer

from steadyroll.cli.serve import worker

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(worker)


@app.callback()
def steadyroll() -> None:
    """Replace the pods of Kubernetes workloads at a safe pace."""


def main(args: list[str] | None = None) -> None:
    app(args, prog_name="steadyroll")
