apiVersion: v2
name: cert-manager
description: The lab's stand-in. It defines Issuers and issues nothing.
version: 0.0.0 # set by ../../build
