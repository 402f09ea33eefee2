"""A real Kubernetes node in Linux namespaces of its own. `tests/node/conftest.py` says how tests use it."""
