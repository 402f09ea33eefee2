"""One Kubernetes namespace of the sandbox, with all that a test does to it."""

import asyncio
import secrets
import subprocess
from contextlib import asynccontextmanager
from dataclasses import replace

import yaml

from steadyroll.sandbox import behaviour
from steadyroll.sandbox.api import Access, ApiError
from steadyroll.sandbox.process import temporary_folder
from tests.support import manifests
from tests.support.audit import Audit
from tests.support.recorder import Recorder, image_of, state_of
from tests.support.waiting import TIMEOUT, until

HOLD = str(behaviour.HOLD_SECONDS)
GROUPS = {
    **dict.fromkeys(("statefulsets", "deployments", "replicasets", "controllerrevisions"), "apis/apps/v1"),
    **dict.fromkeys(("roles", "rolebindings"), "apis/rbac.authorization.k8s.io/v1"),
    "poddisruptionbudgets": "apis/policy/v1",
    "leases": "apis/coordination.k8s.io/v1",
}


class Cluster:
    def __init__(self, sandbox, namespace, folder, recorder):
        self.sandbox = sandbox
        self.api = sandbox.api
        self.namespace = namespace
        self.folder = folder
        self.recorder = recorder
        self._access = replace(Access.read(sandbox.kubeconfig), namespace=namespace)
        self.kubeconfig = self._access.write(folder / "admin.kubeconfig")
        self.env = sandbox.child_env | {"KUBECONFIG": str(self.kubeconfig)}
        self._drained = set()
        self._draining = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def create(cls, sandbox):
        namespace = f"test-{secrets.token_hex(4)}"
        await sandbox.api.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
        try:
            with temporary_folder() as folder:
                async with Recorder(sandbox.api, namespace) as recorder:
                    yield cls(sandbox, namespace, folder, recorder)
        finally:
            # Deleting the namespace would cost the API server some hundred requests. Nothing else here is alive.
            for plural in ("statefulsets", "deployments", "replicasets", "poddisruptionbudgets", "pods"):
                await sandbox.api.delete(f"/{GROUPS.get(plural, 'api/v1')}/namespaces/{namespace}/{plural}")

    # Any object, by its plural

    def path(self, plural, name=None):
        collection = f"/{GROUPS.get(plural, 'api/v1')}/namespaces/{self.namespace}/{plural}"
        return f"{collection}/{name}" if name else collection

    async def get(self, plural, name):
        """The object, or None."""
        try:
            return await self.api.get(self.path(plural, name))
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    async def list(self, plural, **query):
        return await self.api.list(self.path(plural), **query)

    async def patch(self, plural, name, patch):
        return await self.api.patch(self.path(plural, name), patch)

    async def delete(self, plural, name):
        await self.api.delete(self.path(plural, name))

    async def observed(self, plural, name):
        """The object, once its controller has seen its latest spec."""

        async def seen():
            found = await self.api.get(self.path(plural, name))
            return found["status"].get("observedGeneration") == found["metadata"]["generation"] and found

        return await until(seen)

    async def apply(self, *documents):
        """Each is a dict, or YAML text."""
        texts = [each if isinstance(each, str) else yaml.safe_dump(each) for each in documents]
        await self.kubectl("apply", "-f", "-", stdin="\n---\n".join(texts))

    # StatefulSets

    async def make_set(self, name="cache", replicas=3, *, wait=True, **options):
        """Takes the options of `manifests.statefulset`."""
        await self.api.create(self.path("statefulsets"), manifests.statefulset(name, replicas, **options))
        return await (self.wait_ready(name) if wait else self.observed("statefulsets", name))

    async def wait_ready(self, name="cache", *, image=None, timeout=TIMEOUT):
        """Wait until the set has just its expected pods, all available, and on `image` if given. Returns the set."""

        async def ready():
            found = await self.observed("statefulsets", name)
            expected, status = found["spec"]["replicas"], found["status"]
            assert status["replicas"] == status.get("availableReplicas", 0) == expected, status
            pods = await self.pods(name)
            assert [state_of(pod) for pod in pods] == ["ready"] * expected, status
            assert image is None or all(image_of(pod) == image for pod in pods), list(map(image_of, pods))
            return found

        return await until(ready, timeout, interval=0.1)

    async def set_image(self, name, image, *, hold_boot=False, wait=True):
        """With `hold_boot`, each new pod stays unready until `let_boot`. `wait` is for the controller to see it."""
        patch = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": image}]}}}}
        if hold_boot:
            patch["spec"]["template"]["metadata"] = {"annotations": {behaviour.BOOT_SECONDS: HOLD}}
        patched = await self.api.patch(self.path("statefulsets", name), patch, strategic=True)
        return await self.observed("statefulsets", name) if wait else patched

    async def scale(self, name, replicas):
        await self.patch("statefulsets", name, {"spec": {"replicas": replicas}})
        return await self.observed("statefulsets", name)

    async def annotate(self, name, annotations, plural="statefulsets"):
        """A value of None removes its key."""
        await self.patch(plural, name, {"metadata": {"annotations": annotations}})

    async def label(self, name, labels, plural="statefulsets"):
        await self.patch(plural, name, {"metadata": {"labels": labels}})

    async def strategy(self, name="cache"):
        return (await self.get("statefulsets", name))["spec"]["updateStrategy"]

    async def template_image(self, name="cache"):
        return image_of((await self.get("statefulsets", name))["spec"]["template"])

    async def managers(self, name="cache"):
        """The field managers that an apply of the set could conflict with."""
        entries = (await self.get("statefulsets", name))["metadata"]["managedFields"]
        return [entry["manager"] for entry in entries if entry.get("subresource") != "status"]

    async def claims(self):
        """The UID of each volume claim that is not being deleted, by name."""
        found = [claim["metadata"] for claim in await self.list("persistentvolumeclaims")]
        return {claim["name"]: claim["uid"] for claim in found if "deletionTimestamp" not in claim}

    # Pods

    async def pods(self, name="cache"):
        return await self.list("pods", labelSelector=f"app={name}")

    def nodes(self):
        """By UID, the node of every pod there ever was. The sandbox has one for each zone."""
        return {uid: pod["spec"].get("nodeName") for uid, pod in self.recorder.by_uid.items()}

    async def images(self, name="cache"):
        """Each pod's image, by pod name."""
        return {pod["metadata"]["name"]: image_of(pod) for pod in await self.pods(name)}

    async def wait_pod(self, pod, state="ready", *, image=None):
        """Wait until a pod is `ready`, `unready` or `terminating`, and on `image` if given. Returns the pod."""

        async def reached():
            found = await self.get("pods", pod)
            assert found, f"{pod} does not exist"
            assert (state_of(found), image_of(found)) == (state, image or image_of(found)), (pod, found["status"])
            return found

        return await until(reached)

    async def break_pod(self, pod, how="unready"):
        """Make this pod, but not its replacement, `unready` or `crash`."""

        async def broken():
            found = await self.wait_pod(pod, "unready")
            states = [each["state"] for each in found["status"].get("containerStatuses", [])]
            return how != "crash" or "CrashLoopBackOff" in [each.get("waiting", {}).get("reason") for each in states]

        await self.annotate(pod, {behaviour.STATE: how}, "pods")
        await until(broken)

    async def heal_pod(self, pod):
        await self.annotate(pod, {behaviour.STATE: None}, "pods")
        await self.wait_pod(pod)

    async def let_boot(self, pod):
        """Wait for a pod that `hold_boot` keeps unready, and let it turn Ready."""
        await self.wait_pod(pod, "unready")
        await self.annotate(pod, {behaviour.BOOT_SECONDS: "0"}, "pods")

    async def hold_stop(self, pod):
        """Once removed, this pod stays terminating, and says Ready, until `let_stop`."""
        await self.annotate(pod, {behaviour.STOP_SECONDS: HOLD}, "pods")

    async def let_stop(self, pod):
        await self.annotate(pod, {behaviour.STOP_SECONDS: "0"}, "pods")

    async def drain(self, pod):
        """Keep this name down until `undrain`: the pod turns unready, and any successor stays Pending."""
        await self._set_drained(self._drained | {pod})
        if (found := await self.get("pods", pod)) and state_of(found) != "terminating":
            await self.wait_pod(pod, "unready")

    async def undrain(self, pod):
        await self._set_drained(self._drained - {pod})

    async def _set_drained(self, pods):
        self._drained = pods
        async with self._draining:
            annotations = {behaviour.DRAINED: ",".join(sorted(self._drained))}
            await self.api.patch(f"/api/v1/namespaces/{self.namespace}", {"metadata": {"annotations": annotations}})

    # Budgets and rights

    async def make_pdb(self, name="cache", *, selector=None, **spec):
        """By default `maxUnavailable=1` over the pods of the set `name`. `selector={}` covers every pod."""
        limit = {} if "minAvailable" in spec else {"maxUnavailable": 1}
        spec = {"selector": {"matchLabels": {"app": name} if selector is None else selector}, **limit, **spec}
        await self.api.create(self.path("poddisruptionbudgets"), {"metadata": {"name": name}, "spec": spec})
        await self.observed("poddisruptionbudgets", name)

    async def make_account(self, rules, name="worker"):
        """A service account with these RBAC rules in this namespace. Returns a kubeconfig for it."""
        metadata = {"metadata": {"name": name}}
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}],
        }
        await self.api.create(self.path("serviceaccounts"), metadata)
        await self.api.create(self.path("roles"), metadata | {"rules": rules})
        await self.api.create(self.path("rolebindings"), metadata | binding)

        async def in_force():
            first = {"group": "apiGroups", "resource": "resources", "verb": "verbs", "name": "resourceNames"}
            asked = {key: rules[0].get(field, [""])[0] for key, field in first.items()}
            user = f"system:serviceaccount:{self.namespace}:{name}"
            review = {"spec": {"user": user, "resourceAttributes": asked | {"namespace": self.namespace}}}
            answer = await self.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
            return answer["status"]["allowed"]

        if rules:
            await until(in_force)
        return await self.kubeconfig_for(name)

    async def kubeconfig_for(self, account):
        """Write the account's kubeconfig with a new token. The path is the same each time."""
        reply = await self.api.create(self.path("serviceaccounts", f"{account}/token"), {"spec": {}})
        return replace(self._access, token=reply["status"]["token"]).write(self.folder / f"{account}.kubeconfig")

    # Programs

    async def run(self, *command, check=True, stdin="", env=None, timeout=2 * TIMEOUT):
        """Run a command against the sandbox, in this namespace. Returns a CompletedProcess, with text."""
        options = {"env": self.env | (env or {}), "input": stdin, "timeout": timeout}
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, (
            f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    async def kubectl(self, *args, **options):
        return await self.run("kubectl", *args, **options)

    async def helm(self, *args, **options):
        return await self.run(await self.sandbox.program("helm"), *args, **options)

    async def temporal(self, *args, **options):
        return await self.run("temporal", *args, **options)

    # The record

    async def mark(self):
        return await self.recorder.mark()

    async def audit(self):
        """All that has happened to the pods until now."""
        await self.recorder.sync()
        return Audit(self.recorder.events)
