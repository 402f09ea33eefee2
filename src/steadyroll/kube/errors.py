"""The ways in which a request to Kubernetes fails."""

from steadyroll.core.permissions import Permission, missing_permission


class KubeError(Exception):
    """The message is fit for people, and holds no credential."""

    # The request was a read, or was never sent.
    changed_nothing = False
    # The server's `Retry-After`, in seconds.
    retry_after = 0.0


class Unreachable(KubeError):
    """No answer from Kubernetes itself. A write may have landed, or may yet."""


class NoCredential(Unreachable):
    """A plugin, a token file or an OIDC provider gives none, so nothing was sent."""

    changed_nothing = True


class Stale(KubeError):
    """The object is no longer as the plan saw it, so nothing was sent."""


class Refused(KubeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Denied(Refused):
    """RBAC, rather than an admission policy, says no."""

    def __init__(self, permission: Permission, namespace: str) -> None:
        super().__init__(403, missing_permission(permission, namespace))
        self.permission = permission
