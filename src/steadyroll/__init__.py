"""steadyroll replaces the pods of Kubernetes workloads at a safe pace. The API is `steadyroll.client`."""
