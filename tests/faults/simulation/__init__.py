"""A seeded simulation of `StatefulSetRollout` under faults, in virtual time.

The workflow class, the activities, the watches and the planner are the real ones. Temporal (`temporal.py`), the network
(`network.py`) and Kubernetes (`server.py`, `cluster.py`, `scheduler.py`) are models. A `Schedule` says what goes wrong
when, and what people do meanwhile. Once it is over, people do only what the rollout's messages tell them.
`tests.support.promises` then judges the model's pod events, and `liveness.py` has watched for needless waits.

Not modelled: gates, owners, quotas, field managers, the encoding of payloads, and the lack of any right but that to
create pods.
"""
