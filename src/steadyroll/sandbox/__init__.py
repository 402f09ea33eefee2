"""A local Temporal server and Kubernetes control plane, with a simulated kubelet."""
