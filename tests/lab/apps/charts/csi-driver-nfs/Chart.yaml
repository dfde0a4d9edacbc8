apiVersion: v2
name: csi-driver-nfs
description: The lab's stand-in. Claims of the class nfs-storage bind to directories on the nodes, not to NFS.
version: 0.0.0 # set by ../../build
