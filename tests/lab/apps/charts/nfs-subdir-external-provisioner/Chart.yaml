apiVersion: v2
name: nfs-subdir-external-provisioner
description: The lab's stand-in. Claims bind to directories on the nodes, not to NFS.
version: 0.0.0 # set by ../../build
