"""`doctor`: checks each thing that a rollout needs, and says how to fix what is missing."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from rich.table import Table
from rich.text import Text

from steadyroll.activities.kube.api import Api, Json
from steadyroll.activities.kube.errors import Refused
from steadyroll.activities.kube.lookups import may
from steadyroll.cli.cluster import kubernetes
from steadyroll.cli.failure import Code
from steadyroll.cli.options import Place
from steadyroll.cli.place import connect, namespace_of
from steadyroll.cli.screen import print_json, stdout_console
from steadyroll.cli.text import about, plain
from steadyroll.client import InputError, UnreachableError
from steadyroll.client._queue import Queue
from steadyroll.model.base import quoted
from steadyroll.model.rights import ABILITIES, EVICT, Ability, Right

# Each request at once costs a TLS handshake of its own.
_AT_ONCE = 3
_STYLES = {"ok": "green", "off": "yellow", "FAIL": "bold red", "skip": "dim"}


@dataclass(frozen=True)
class Check:
    subject: str
    result: Literal["ok", "off", "FAIL", "skip"]
    message: str


async def doctor(place: Place, account: str | None, output: str) -> Code:
    namespace = namespace_of(place)
    if account is not None and (account.count("/") != 1 or not all(account.split("/"))):
        raise InputError(f"--service-account: {quoted(account)} is not like NAMESPACE/NAME")
    checks = [each async for each in _temporal(place)] + [each async for each in _cluster(place, namespace, account)]
    if output == "json":
        print_json([asdict(each) for each in checks])
    else:
        table = Table.grid(padding=(0, 2))
        for _ in range(3):
            table.add_column(overflow="fold")
        for each in checks:
            table.add_row(Text(each.result, _STYLES[each.result]), Text(each.subject), Text(plain(each.message)))
        stdout_console().print(table)
    failed = {each.subject for each in checks if each.result == "FAIL"}
    return Code.UNREACHABLE if failed & {"Temporal", "Worker", "Cluster"} else Code.FAILED if failed else Code.OK


async def _temporal(place: Place) -> AsyncIterator[Check]:
    try:
        rollouts = await connect(place)
        running = await rollouts.list()
    except UnreachableError as error:
        yield Check("Temporal", "FAIL", str(error))
        yield Check("Worker", "skip", "It is found through Temporal.")
        return
    client = rollouts.temporal
    yield Check("Temporal", "ok", f"{client.service_client.config.target_host}, namespace {client.namespace}.")
    try:
        polls = await Queue(client, rollouts.task_queue, rollouts.timeout).polls()
        # Temporal goes on listing a worker that was killed. Only a query proves that one lives.
        if running:
            await running[0].progress()
    except UnreachableError as error:
        yield Check("Worker", "FAIL", str(error))
    else:
        yield Check("Worker", "ok", _workers(place.task_queue, polls, datetime.now(UTC), answered=bool(running)))


def _workers(task_queue: str, polls: Mapping[str, datetime], now: datetime, *, answered: bool) -> str:
    latest = sorted(polls.items(), key=lambda each: each[1], reverse=True)[:5]
    ages = ", ".join(f"{name} {about(now - at)} ago" for name, at in latest)
    unproven = "No rollout is open, so none was asked to answer. A live worker polls at least about once a minute."
    return f"Last polls of task queue {task_queue}: {ages}. {'One has just answered.' if answered else unproven}"


async def _cluster(place: Place, namespace: str, account: str | None) -> AsyncIterator[Check]:
    try:
        async with kubernetes(place, namespace) as api:
            version = (await api.request("GET", "/version")).get("gitVersion")
            rights = await _rights(api, namespace, account)
    except UnreachableError as error:
        yield Check("Cluster", "FAIL", str(error))
        yield Check("Rights", "skip", "They are the cluster's to tell.")
        return
    yield Check("Cluster", "ok", f"Kubernetes {version} at {api.host}.")
    for check in rights:
        yield check


async def _rights(api: Api, namespace: str, account: str | None) -> list[Check]:
    rights = list(dict.fromkeys(right for ability in ABILITIES for right in ability.rights))
    limit = asyncio.Semaphore(_AT_ONCE)

    async def has(right: Right) -> bool:
        async with limit:
            return await (_account_may(api, namespace, account, right) if account else may(api, namespace, right))

    if account is None:
        whose = (
            f"Your own, in namespace {namespace}. A worker has these only if it runs with your kubeconfig. "
            "For one in the cluster, give --service-account NAMESPACE/NAME."
        )
    else:
        whose = f"Those of service account {account}, in namespace {namespace}."
    try:
        answers = await asyncio.gather(*map(has, rights))
    except Refused as error:
        if error.status != 403 or account is None:
            raise
        way = f"Ask for the right to create localsubjectaccessreviews in namespace {namespace}."
        return [Check("Rights", "FAIL", f"You may not ask what {account} may do. {way}")]
    granted = {right for right, allowed in zip(rights, answers, strict=True) if allowed}
    return [Check("Rights", "ok", whose), *(_ability(each, granted, namespace) for each in ABILITIES)]


def _ability(ability: Ability, granted: set[Right], namespace: str) -> Check:
    if not (missing := [str(right) for right in ability.rights if right not in granted]):
        return Check("Ability", "ok", f"Can {ability.purpose}.")
    way = f"set rights.{ability.chart_value}=true" if ability.chart_value else f"add {namespace} to namespaces"
    message = f"Cannot {ability.purpose}. Grant: {', '.join(missing)}. With the Helm chart, {way}."
    return Check("Ability", "FAIL" if ability is EVICT else "off", message)


async def _account_may(api: Api, namespace: str, account: str, right: Right) -> bool:
    home, name = account.split("/")
    resource, _, subresource = right.resource.partition("/")
    attributes = {"namespace": namespace, "verb": right.verb, "group": right.group, "resource": resource}
    review: Json = {
        "user": f"system:serviceaccount:{home}:{name}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{home}", "system:authenticated"],
        "resourceAttributes": {**attributes, "subresource": subresource},
    }
    path = f"/apis/authorization.k8s.io/v1/namespaces/{namespace}/localsubjectaccessreviews"
    return bool((await api.request("POST", path, {"spec": review}))["status"].get("allowed"))
