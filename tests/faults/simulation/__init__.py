"""A seeded simulation of `StatefulSetRollout` and `WaveRollout` under faults, in virtual time.

The workflows, the activities, the watches and the planners are the real ones. Temporal (`temporal.py`), the network
(`network.py`) and Kubernetes (`server.py`, `cluster.py`, `scheduler.py`) are models. A `Schedule` says what goes wrong
when, and what people do meanwhile. Once it is over, people do only what the rollout's messages tell them.
`tests.support.promises` then judges the model's pod events, and `liveness.py` has watched for needless waits.

Some schedules begin on the code of the last release (`releases.py`), and are upgraded midway.

Not modelled: gates, owners, quotas, field managers, WorkerDeployments, `workflow` actions, the signal `restart`, and
the lack of any right but those to create pods and to read nodes.
"""
