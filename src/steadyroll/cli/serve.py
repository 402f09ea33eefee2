"""`steadyroll worker`."""

import re
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

if TYPE_CHECKING:
    from steadyroll.backends.prometheus import TlsFiles
    from steadyroll.telemetry.notifications import NotifySettings


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def _file(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, metavar="FILE", help=help)


def worker(
    task_queue: Annotated[str, typer.Option(metavar="NAME", help="One for each cluster.")] = "steadyroll",
    namespaces: Annotated[
        list[str] | None,
        typer.Option("--namespaces", "-n", metavar="NAMESPACE", help="Serve only these. Repeat it, or use commas."),
    ] = None,
    watch: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE", help="Start rollouts for what is labelled steadyroll/auto here. Repeatable."),
    ] = None,
    hook_task_queues: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Where workflow actions may start. Repeat it, or use commas."),
    ] = None,
    local: Annotated[bool, typer.Option("--local", help="Also run a Temporal dev server, on a file.")] = False,
    kubeconfig: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Default: KUBECONFIG, ~/.kube/config, or the pod's account."),
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig's context.")] = None,
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="Where gates are read.")] = None,
    prometheus_token_file: Annotated[Path | None, _file("A bearer token for --prometheus.")] = None,
    prometheus_header: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A header for --prometheus. Repeatable.")
    ] = None,
    prometheus_headers_from: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            metavar="FOLDER",
            help="A folder with a file for each header, as a Secret is mounted.",
        ),
    ] = None,
    prometheus_ca_file: Annotated[Path | None, _file("The authority of its certificate, if that is private.")] = None,
    prometheus_cert_file: Annotated[Path | None, _file("A client certificate for --prometheus (mTLS).")] = None,
    prometheus_key_file: Annotated[Path | None, _file("That certificate's key.")] = None,
    prometheus_server_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name in its certificate, if that is not the URL's.")
    ] = None,
    notify_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="Send notifications to the address on each of its lines.")
    ] = None,
    notify_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOPIC",
            help="Only these: stalled, blocked (or blocked=10m), checkpoint, bad-signal, failed, cancelled, completed. "
            "Repeat it, or use commas.",
        ),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics, /livez and /readyz here.")
    ] = None,
    survey: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE", help="Have /metrics look here too for sets left taken over. Repeatable."),
    ] = None,
    log_format: Annotated[LogFormat, typer.Option(help="json is one object a line.")] = LogFormat.TEXT,
) -> None:
    """Run rollouts, until SIGTERM."""
    if not task_queue.strip() or len(task_queue) > 200:
        raise _bad("--task-queue", "give a name of 1 to 200 characters")
    served = _namespaces("--namespaces", namespaces)
    watched, surveyed = _namespaces("--watch", watch, served), _namespaces("--survey", survey, served)
    hook_queues = [name.strip() for each in hook_task_queues or () for name in each.split(",")]
    if "" in hook_queues or task_queue in hook_queues:
        raise _bad(
            "--hook-task-queues", "give the task queues of your own workers: no empty name, and not steadyroll's"
        )
    address = None if listen is None else _address(listen)
    if surveyed and not address:
        raise _bad("--survey", "it is for the metrics, so give --listen too")
    headers = _headers(prometheus_header or [], prometheus_headers_from)
    if prometheus is not None:
        _check_url(prometheus)
    elif headers or prometheus_token_file:
        raise _bad("--prometheus", "a token or a header is given, so give the URL too")
    tls = _tls(prometheus, prometheus_ca_file, prometheus_cert_file, prometheus_key_file, prometheus_server_name)
    if notify_on and notify_file is None:
        raise _bad("--notify-on", "give --notify-file too")
    notify = None if notify_file is None else _notify(task_queue, notify_file, notify_on or [])

    import asyncio
    import logging

    from steadyroll.backends.prometheus import Prometheus
    from steadyroll.kube.errors import KubeError
    from steadyroll.telemetry.endpoints import CannotListen
    from steadyroll.telemetry.logs import configure_logs
    from steadyroll.worker import Settings, serve

    configure_logs(as_json=log_format is LogFormat.JSON)
    settings = Settings(
        task_queue=task_queue,
        namespaces=served,
        watch=watched,
        kubeconfig=kubeconfig,
        context=context,
        prometheus=Prometheus(prometheus, prometheus_token_file, headers, tls) if prometheus else None,
        listen=address,
        survey=surveyed,
        hook_task_queues=hook_queues,
        notify=notify,
    )
    try:
        if local:
            from steadyroll.cli.local import serve_with_local_temporal

            asyncio.run(serve_with_local_temporal(settings))
        else:
            asyncio.run(serve(settings))
    except (KubeError, CannotListen) as error:
        logging.getLogger("steadyroll.worker").error("%s", error)
        raise typer.Exit(5 if isinstance(error, KubeError) else 2) from None


def _bad(flag: str, problem: str) -> typer.BadParameter:
    return typer.BadParameter(problem, param_hint=flag)


def _namespaces(flag: str, given: list[str] | None, served: tuple[str, ...] = ()) -> tuple[str, ...]:
    from pydantic import TypeAdapter, ValidationError

    from steadyroll.model.names import Namespace

    names = tuple(dict.fromkeys(name.strip() for each in given or () for name in each.split(",")))
    for name in names:
        try:
            TypeAdapter(Namespace).validate_python(name)
        except ValidationError as error:
            raise _bad(flag, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        if served and name not in served:
            raise _bad(flag, f"{name} is not among --namespaces; add it there")
    return names


def _notify(task_queue: str, file: str, given: list[str]) -> "NotifySettings":
    from steadyroll.cli.notifications import chosen_topics, describe
    from steadyroll.model.base import InputError
    from steadyroll.telemetry.notifications import NotifySettings
    from steadyroll.telemetry.receivers import read_receivers

    try:
        topics, blocked_for = chosen_topics(given)
    except InputError as error:
        raise _bad("--notify-on", str(error)) from None
    try:
        return NotifySettings(read_receivers(file), topics, blocked_for, partial(describe, task_queue))
    except InputError as error:
        raise _bad("--notify-file", str(error)) from None


def _address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([-\w.]*)):([0-9]{1,5})", text)
    if not found or not 0 < int(found[3]) < 2**16:
        raise _bad("--listen", "give HOST:PORT, such as 127.0.0.1:9090, or :9090 for every address")
    return found[1] or found[2], int(found[3])


def _check_url(url: str) -> None:
    """No error quotes it, since it may hold a password."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s?#]", url):
        raise _bad("--prometheus", "give a URL such as http://prometheus:9090, with no query")
    if re.search(r"/api/v1(/query)?/?$", url):
        raise _bad("--prometheus", "leave out /api/v1, which steadyroll adds")


def _tls(
    url: str | None, authority: Path | None, certificate: Path | None, key: Path | None, server_name: str | None
) -> "TlsFiles | None":
    if not (authority or certificate or key or server_name):
        return None
    if urlsplit(url or "").scheme != "https":
        raise _bad("--prometheus", "a TLS setting is given, so give an https URL")
    if bool(certificate) != bool(key):
        raise _bad("--prometheus-cert-file", "give it and --prometheus-key-file together")
    if server_name and not re.fullmatch(r"\w[-\w.:]*", server_name):
        raise _bad("--prometheus-server-name", "give a host name, such as prometheus.monitoring.svc")

    from steadyroll.backends.prometheus import TlsFiles
    from steadyroll.model.base import InputError

    tls = TlsFiles(authority, certificate, key, server_name)
    for flag, part in (("--prometheus-ca-file", TlsFiles(authority)), ("--prometheus-cert-file", tls)):
        try:
            part.context()
        except InputError as error:
            raise _bad(flag, str(error)) from None
    return tls


def _headers(given: list[str], folder: Path | None) -> dict[str, str]:
    """No error quotes a header, since it may be a credential."""
    if not all("=" in header for header in given):
        raise _bad("--prometheus-header", "write it as NAME=VALUE, such as X-Scope-OrgID=team-a")
    found = [("--prometheus-header", *header.split("=", 1)) for header in given]
    try:
        # A mounted Secret has hidden entries of its own.
        files = sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder else []
        found += [("--prometheus-headers-from", path.name, path.read_text("utf-8-sig")) for path in files]
    except (OSError, ValueError):
        raise _bad("--prometheus-headers-from", "it must hold only text files that can be read") from None
    for flag, name, value in found:
        if not re.fullmatch(r"[-\w!#$%&'*+.^`|~]+", name, re.ASCII) or not value.strip().isprintable():
            raise _bad(flag, "a header's name is one word, such as X-Scope-OrgID, and its value is one line")
    return {name: value.strip() for _, name, value in found}
