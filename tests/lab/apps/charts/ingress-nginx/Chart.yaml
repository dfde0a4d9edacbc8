apiVersion: v2
name: ingress-nginx
description: The lab's stand-in. Traefik serves its class, and there is no admission webhook.
version: 0.0.0 # set by ../../build
