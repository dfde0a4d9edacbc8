apiVersion: v2
name: kube-prometheus-stack
description: The lab's stand-in. It has the three web Services and their claims, and monitors nothing.
version: 0.0.0 # set by ../../build
