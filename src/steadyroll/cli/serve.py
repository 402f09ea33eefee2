"""`steadyroll worker`."""

from pathlib import Path
from typing import Annotated

import typer


def worker(
    task_queue: Annotated[str, typer.Option(help="One for each cluster.")] = "steadyroll",
    namespaces: Annotated[
        list[str] | None, typer.Option(help="Serve only these namespaces. Repeat it, or use commas.")
    ] = None,
    watch: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE", help="Start rollouts for what is labelled steadyroll/auto here. Repeatable."),
    ] = None,
    local: Annotated[bool, typer.Option("--local", help="Also run a Temporal dev server, on a file.")] = False,
    kubeconfig: Annotated[str | None, typer.Option(help="Default: KUBECONFIG, or the pod's service account.")] = None,
    context: Annotated[str | None, typer.Option(help="The kubeconfig's context.")] = None,
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="Where gates are read.")] = None,
    prometheus_token_file: Annotated[Path | None, typer.Option(help="A bearer token for --prometheus.")] = None,
    prometheus_header: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A header for --prometheus. Repeatable.")
    ] = None,
) -> None:
    """Run rollouts, until SIGTERM."""
    import asyncio
    import logging

    from steadyroll.activities.kube.errors import KubeError
    from steadyroll.activities.prometheus import Prometheus
    from steadyroll.worker import Settings, serve

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    headers = dict(header.partition("=")[::2] for header in prometheus_header or ())
    settings = Settings(
        task_queue=task_queue,
        namespaces=[name.strip() for names in namespaces or () for name in names.split(",")],
        watch=watch or (),
        kubeconfig=kubeconfig,
        context=context,
        prometheus=Prometheus(prometheus, prometheus_token_file, headers) if prometheus else None,
    )
    try:
        if local:
            from steadyroll.cli.local import serve_with_local_temporal

            asyncio.run(serve_with_local_temporal(settings))
        else:
            asyncio.run(serve(settings))
    except KubeError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(5) from None
