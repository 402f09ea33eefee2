"""Proxies and TLS, for the clients of Kubernetes, Temporal and Prometheus."""
