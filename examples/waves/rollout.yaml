# The sandbox has one worker, so the targets differ by namespace. Real clusters differ by taskQueue.
name: cache
template:
  name: cache
  images: {memcached: "memcached:1.6.39"}
  delay: 2s
  readyTimeout: 15s
  onStall: fail
waves:
  - targets:
      - {taskQueue: steadyroll, namespace: staging}
    soak: 5s
  - targets:
      - {taskQueue: steadyroll, namespace: eu1}
      - {taskQueue: steadyroll, namespace: us1}
    approve: true
onFailure: rollback
