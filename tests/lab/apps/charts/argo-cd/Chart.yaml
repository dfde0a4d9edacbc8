apiVersion: v2
name: argo-cd
description: The lab's stand-in. It has the server's Service and settings, and deploys nothing.
version: 0.0.0 # set by ../../build
