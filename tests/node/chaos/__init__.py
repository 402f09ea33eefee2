"""The real etcd, rolled while workers fail and the leader moves. `__main__` says how."""
