apiVersion: v2
name: steadyroll
description: Durable, paced rollouts for Kubernetes StatefulSets and Temporal workers
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
