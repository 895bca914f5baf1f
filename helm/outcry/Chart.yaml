apiVersion: v2
name: outcry
description: Multi-round auctions of limited gifts
type: application
# Before 1.34, a `Parallel` StatefulSet ignores minReadySeconds, and would replace nodes that are still recovering.
kubeVersion: ">=1.34.0-0"
version: 0.1.0
appVersion: 0.1.0
