apiVersion: v2
name: outcry
description: Multi-round auctions of limited gifts
type: application
version: 0.1.0
appVersion: 0.1.0
