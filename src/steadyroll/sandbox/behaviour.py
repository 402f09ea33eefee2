"""How to tell the simulated kubelet what a pod should do.

Pod annotations work from the template, or patched onto a live pod. The image tags `:crash` (CrashLoopBackOff), `:hang`
(runs, never Ready) and `:missing` (ImagePullBackOff) stand for bad releases.
"""

NODE = "sandbox"

BOOT_SECONDS = "sandbox.steadyroll/boot-seconds"
STOP_SECONDS = "sandbox.steadyroll/stop-seconds"
DEFAULT_SECONDS = {BOOT_SECONDS: 0.2, STOP_SECONDS: 0.05}
# A pod is killed at the end of its grace period, unless it takes this long to stop. Then its node does not answer.
HOLD_SECONDS = 3600

# On a template: zones, with commas between. The ordinals take turns in them, each on a node with `ZONE_LABEL`.
ZONES = "sandbox.steadyroll/zones"
ZONE_LABEL = "topology.kubernetes.io/zone"

# On a pod: `unready` (running, no restart) or `crash`. Removing it heals the pod.
STATE = "sandbox.steadyroll/state"

# On a Namespace: pod names, with commas between, whose node is away. A running one turns unready, and a new one stays
# Pending and unscheduled.
DRAINED = "sandbox.steadyroll/drained"

# Written by the kubelet together with Ready: `time.monotonic()` just before that write.
READY_AT = "sandbox.steadyroll/ready-at"
