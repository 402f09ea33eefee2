"""What a rollout acts on, and the IDs that follow from it."""

import hashlib
import re
from typing import Literal

from steadyroll.model.base import Frozen

DEFAULT_TASK_QUEUE = "steadyroll"
MEMO_KEY = "target"

Kind = Literal["statefulset", "group", "workerdeployment", "waves"]


class Target(Frozen):
    # Empty for waves, which span clusters.
    namespace: str
    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    def workflow_id(self, task_queue: str) -> str:
        """The usual workflow ID, and the memo by which a rollout is found under any other."""
        if self.kind == "waves":
            return str(self)
        return f"{task_queue}/{self.namespace}/{self.kind}/{self.name}"

    @property
    def lease_name(self) -> str:
        if re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,198}[a-z0-9])?", self.name):
            return f"steadyroll-{self.kind}-{self.name}"
        # A group is a label value, which may hold what an object's name may not.
        return f"steadyroll-{self.kind}-{hashlib.sha256(self.name.encode()).hexdigest()[:20]}"
