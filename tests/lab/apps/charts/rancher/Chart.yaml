apiVersion: v2
name: rancher
description: The lab's stand-in. It runs no pod; tests/lab/rancher answers once the Deployment exists.
version: 0.0.0 # set by ../../build
