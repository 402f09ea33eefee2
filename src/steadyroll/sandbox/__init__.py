"""A local Temporal server and Kubernetes control plane, with a simulated kubelet."""

from steadyroll.sandbox.box import Sandbox
from steadyroll.sandbox.errors import SandboxError

__all__ = ["Sandbox", "SandboxError"]
