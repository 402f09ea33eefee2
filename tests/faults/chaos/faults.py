"""The faults of one schedule's requests. Each keeps to that schedule's namespace."""

WRITES = "POST|PUT|PATCH|DELETE"
# An Event is only a report.
NO_EVENTS = "(?!events)"
HOOK = ".*/proxy/(drain|undrain|resign)"


def set_fault(proxy, schedule, namespace, incident):
    """Returns the proxy's rule."""
    inside = f"/namespaces/{namespace}/"
    # A Deployment's pods are removed by Kubernetes, on a patch.
    of_a_pod = ("POST|DELETE", f"{inside}pods/(?!.*dryRun)")
    removal = ("PATCH", f"{inside}deployments/") if schedule.kind == "versions" else of_a_pod
    match incident.fault:
        case "lost reply to a removal":
            return proxy.drop_reply(*removal)
        case "delayed removal":
            return proxy.hold(*removal)
        case "lost reply to a hook":
            # The HTTP client sends a GET again by itself.
            return proxy.drop_reply("GET", inside + HOOK, times=2)
        case "delayed hook":
            return proxy.hold("GET", inside + HOOK)
        case "lost reply to a write":
            return proxy.drop_reply(WRITES, inside + NO_EVENTS, times=2)
        case "delayed write":
            return proxy.hold(WRITES, inside + NO_EVENTS)
        case "429":
            return proxy.answer(WRITES, inside + NO_EVENTS, 429, "Too many requests, please try again later.")
        case "500":
            return proxy.answer(".*", inside + NO_EVENTS, 500, "etcdserver: leader changed")
        case "HTML 502":
            proxy.cut_watches(inside)
            return proxy.answer(".*", inside, 502, "Bad Gateway", html=True)
        case "cut watch":
            return proxy.cut_streams(inside)
        case "expired watch":
            return proxy.expire_watches(inside, times=3)
        case "silent watch":
            return proxy.swallow_events(inside)
        case "no connection":
            return proxy.refuse(inside)
    raise ValueError(f"no fault {incident.fault}")
