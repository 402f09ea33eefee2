"""The worker's logs, metrics, probes and Kubernetes Events."""
