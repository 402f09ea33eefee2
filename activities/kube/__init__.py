"""The Kubernetes API: requests, watches, and parsing into the model."""
