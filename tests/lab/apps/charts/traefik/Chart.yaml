apiVersion: v2
name: traefik
description: The lab's stand-in. It runs the real Traefik, for Ingresses only.
version: 0.0.0 # set by ../../build
