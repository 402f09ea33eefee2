"""The worker's logs, metrics, probes, Kubernetes Events and notifications."""
