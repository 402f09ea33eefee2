"""`Notification`: one message on its way to every receiver. The rollout never waits for it."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from steadyroll.core.notification import (
    NOTIFICATION_WORKFLOW,
    QUEUE_NOTIFICATION,
    RETRY_FOR,
    SEND_NOTIFICATION,
    Delivery,
    Notification,
)
from steadyroll.model.progress import Progress


@workflow.defn(name=NOTIFICATION_WORKFLOW)
class NotificationWorkflow:
    @workflow.run
    async def run(self, notification: Notification, receivers: int) -> list[bool]:
        """Whether each receiver took it. It never fails, since one receiver's failure is no other's."""
        return await asyncio.gather(*(_send(notification, each) for each in range(receivers)))


async def _send(notification: Notification, receiver: int) -> bool:
    try:
        await workflow.execute_activity(
            SEND_NOTIFICATION,
            Delivery(notification=notification, receiver=receiver),
            start_to_close_timeout=timedelta(seconds=90),
            schedule_to_close_timeout=RETRY_FOR,
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=1)),
        )
    except ActivityError:
        return False
    return True


async def notify(key: str, target: str, progress: Progress, *commands: str) -> None:
    """For a workflow that has no waiting activity to carry its status. Each `key` gives one message in a rollout."""
    notification = Notification(
        key=f"{workflow.info().first_execution_run_id}/{key}",
        target=target,
        phase=progress.phase,
        reason=progress.reason,
        message=progress.message,
        since=workflow.now(),
        commands=commands,
    )
    with suppress(ActivityError):
        await workflow.execute_activity(
            QUEUE_NOTIFICATION,
            notification,
            start_to_close_timeout=timedelta(seconds=5),
            schedule_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(initial_interval=timedelta(milliseconds=100)),
        )
