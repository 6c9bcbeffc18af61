apiVersion: v2
name: commwatch
description: Finds the card, host or link that slows a training job, and what that costs
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [nccl, mpi, pytorch, gpu, monitoring]
