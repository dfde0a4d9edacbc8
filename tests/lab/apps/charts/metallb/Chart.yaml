apiVersion: v2
name: metallb
description: The lab's stand-in. One pod gives Services their addresses, and its node answers for them.
version: 0.0.0 # set by ../../build
