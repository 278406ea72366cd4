apiVersion: v2
name: throttle-trace
description: Shows how long each container stands still from CPU throttling and memory stalls, and resizes pods in place
# `make dist` sets both.
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.31.0-0"
