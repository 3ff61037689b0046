apiVersion: v2
name: galaxy-llr
description: Argo workflows that rank galaxy simulations against survey images
type: application
version: 0.1.0
appVersion: 0.1.0
