"""All input and output: Kubernetes, Prometheus, and questions to Temporal."""
