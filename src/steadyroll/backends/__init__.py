"""A plan's lookups, and the clients that they use: Kubernetes, Prometheus and Temporal."""
