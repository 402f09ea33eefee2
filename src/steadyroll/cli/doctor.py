"""`doctor`: checks each thing that a rollout needs, and says how to fix what is missing."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from rich.table import Table
from rich.text import Text

from steadyroll.cli.cluster import kubernetes
from steadyroll.cli.connection import connect, namespace_of
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.rollout_operator import reliance_on_operator
from steadyroll.cli.screen import print_json, stdout_console
from steadyroll.cli.text import about, plain
from steadyroll.client import InputError, UnreachableError
from steadyroll.client._queue import Queue
from steadyroll.core.permissions import EVICT, FEATURES, Feature, Permission
from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Refused
from steadyroll.kube.reads import may
from steadyroll.model.base import quoted

# Each request at once costs a TLS handshake of its own.
_AT_ONCE = 3
_STYLES = {"ok": "green", "off": "yellow", "FAIL": "bold red", "skip": "dim"}
# Programs read the subjects on the left in the JSON output.
_TITLES = {"Rights": "Permissions", "Ability": "Feature"}


@dataclass(frozen=True)
class Check:
    subject: str
    result: Literal["ok", "off", "FAIL", "skip"]
    message: str


async def doctor(connection: ConnectionOptions, account: str | None, output: str) -> ExitCode:
    namespace = namespace_of(connection)
    if account is not None and (account.count("/") != 1 or not all(account.split("/"))):
        raise InputError(f"--service-account: {quoted(account)} is not like NAMESPACE/NAME")
    checks = [each async for each in _temporal(connection)] + [
        each async for each in _cluster(connection, namespace, account)
    ]
    if output == "json":
        print_json([asdict(each) for each in checks])
    else:
        table = Table.grid(padding=(0, 2))
        for _ in range(3):
            table.add_column(overflow="fold")
        for each in checks:
            title = _TITLES.get(each.subject, each.subject)
            table.add_row(Text(each.result, _STYLES[each.result]), Text(title), Text(plain(each.message)))
        stdout_console().print(table)
    failed = {each.subject for each in checks if each.result == "FAIL"}
    if failed & {"Temporal", "Worker", "Cluster"}:
        return ExitCode.UNREACHABLE
    return ExitCode.FAILED if failed else ExitCode.OK


async def _temporal(connection: ConnectionOptions) -> AsyncIterator[Check]:
    try:
        rollouts = await connect(connection)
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
        yield Check("Worker", "ok", _workers(connection.task_queue, polls, datetime.now(UTC), answered=bool(running)))


def _workers(task_queue: str, polls: Mapping[str, datetime], now: datetime, *, answered: bool) -> str:
    latest = sorted(polls.items(), key=lambda each: each[1], reverse=True)[:5]
    ages = ", ".join(f"{name} {about(now - at)} ago" for name, at in latest)
    unproven = "No rollout is open, so none was asked to answer. A live worker polls at least about once a minute."
    return f"Last polls of task queue {task_queue}: {ages}. {'One has just answered.' if answered else unproven}"


async def _cluster(connection: ConnectionOptions, namespace: str, account: str | None) -> AsyncIterator[Check]:
    try:
        async with kubernetes(connection, namespace) as api:
            version = (await api.request("GET", "/version")).get("gitVersion")
            checks = [*await _permissions(api, namespace, account), *await _rollout_operator(api, namespace)]
    except UnreachableError as error:
        yield Check("Cluster", "FAIL", str(error))
        yield Check("Rights", "skip", "Not checked: the cluster is unreachable.")
        return
    yield Check("Cluster", "ok", f"Kubernetes {version} at {api.host}.")
    for check in checks:
        yield check


async def _rollout_operator(api: Api, namespace: str) -> list[Check]:
    """Says nothing in a namespace that does not rely on it."""
    unchecked = set[str]()
    reliance = await reliance_on_operator(api, namespace, None, unchecked)
    checks = [Check("rollout-operator", "ok" if reliance.served else "off", each) for each in reliance.messages]
    if unchecked:
        checks.append(Check("rollout-operator", "skip", f"You may not {', '.join(sorted(unchecked))}."))
    return checks


async def _permissions(api: Api, namespace: str, account: str | None) -> list[Check]:
    permissions = list(dict.fromkeys(permission for feature in FEATURES for permission in feature.permissions))
    limit = asyncio.Semaphore(_AT_ONCE)

    async def has(permission: Permission) -> bool | None:
        async with limit:
            return await (
                _account_may(api, namespace, account, permission) if account else may(api, namespace, permission)
            )

    if account is None:
        whose = (
            f"Your own, in namespace {namespace}. A worker has these only if it runs with your kubeconfig. "
            "For one in the cluster, give --service-account NAMESPACE/NAME."
        )
    else:
        whose = f"Those of service account {account}, in namespace {namespace}."
    try:
        answers = await asyncio.gather(*map(has, permissions))
    except Refused as error:
        if error.status != 403 or account is None:
            raise
        way = f"Ask for permission to create localsubjectaccessreviews in namespace {namespace}."
        return [Check("Rights", "FAIL", f"You may not ask what {account} may do. {way}")]
    granted = dict(zip(permissions, answers, strict=True))
    return [Check("Rights", "ok", whose), *(_feature(each, granted, namespace) for each in FEATURES)]


def _feature(feature: Feature, granted: Mapping[Permission, bool | None], namespace: str) -> Check:
    if any(granted[permission] is None for permission in feature.permissions):
        way = "Ask for permission to create subjectaccessreviews."
        return Check("Ability", "skip", f"You may not ask whether it can {feature.purpose}. {way}")
    if not (missing := [str(permission) for permission in feature.permissions if not granted[permission]]):
        return Check("Ability", "ok", f"Can {feature.purpose}.")
    way = f"set rights.{feature.chart_value}=true" if feature.chart_value else f"add {namespace} to namespaces"
    message = f"Cannot {feature.purpose}. Grant: {', '.join(missing)}. With the Helm chart, {way}."
    return Check("Ability", "FAIL" if feature is EVICT else "off", message)


async def _account_may(api: Api, namespace: str, account: str, permission: Permission) -> bool | None:
    """None if the caller may not ask beyond the namespace, and the answer depends on that."""
    allowed = await _review(api, namespace, account, permission)
    if not (allowed and permission.cluster_wide):
        return allowed
    # A RoleBinding passes the review in its namespace, but grants nothing that is cluster-wide.
    try:
        return await _review(api, "", account, permission)
    except Refused as error:
        if error.status != 403:
            raise
        return None


async def _review(api: Api, namespace: str, account: str, permission: Permission) -> bool:
    home, name = account.split("/")
    resource, _, subresource = permission.resource.partition("/")
    attributes = {"namespace": namespace, "verb": permission.verb, "group": permission.group, "resource": resource}
    review: Json = {
        "user": f"system:serviceaccount:{home}:{name}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{home}", "system:authenticated"],
        "resourceAttributes": {**attributes, "subresource": subresource},
    }
    reviews = f"namespaces/{namespace}/localsubjectaccessreviews" if namespace else "subjectaccessreviews"
    answer = await api.request("POST", f"/apis/authorization.k8s.io/v1/{reviews}", {"spec": review})
    return bool(answer["status"].get("allowed"))
